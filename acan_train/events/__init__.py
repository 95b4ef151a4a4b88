"""From a recording's windows to its events: quiet windows, joining, and scoring."""

"""HTML pages and figures for finished runs and sweeps."""

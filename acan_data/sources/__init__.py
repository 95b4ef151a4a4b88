"""Each source turns raw files into records."""

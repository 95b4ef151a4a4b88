"""The published benchmarks: from the files that people download to records."""

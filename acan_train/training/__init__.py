"""One training loop for every method, and the run folder that it writes."""

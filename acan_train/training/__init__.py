"""One training loop for every method, and the statistics that follow it."""

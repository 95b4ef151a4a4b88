"""The machine that a run is on: its processes, hardware and signals."""

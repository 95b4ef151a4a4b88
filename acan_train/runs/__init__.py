"""A run: its task, its stages, and the folder that it writes."""

"""A run: its task, its stages, and its folder."""

"""A model: what describes it, how it is built, and how it is saved and shared."""

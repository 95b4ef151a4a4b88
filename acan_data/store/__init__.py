"""A built dataset: its format, and reading, checking, showing and sharing it."""

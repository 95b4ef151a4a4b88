"""Frozen encoders' features: their store, their tables, and the adapter that learns on them."""

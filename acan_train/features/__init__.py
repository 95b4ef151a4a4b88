"""Frozen backbones, the store and tables of their features, and the adapter that learns on them."""

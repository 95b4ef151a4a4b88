"""Turning records into shards, an index, a manifest and a card."""

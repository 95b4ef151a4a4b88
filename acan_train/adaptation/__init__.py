"""Adapting a linear head to the target's features, without any of the source's."""

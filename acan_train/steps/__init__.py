"""Steps that adapt a linear head to the target's features. None sees the source."""

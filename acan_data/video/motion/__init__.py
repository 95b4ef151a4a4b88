"""Finding events in footage: what has changed, what always does, what moves on, and its pictures."""

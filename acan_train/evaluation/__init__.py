"""Predictions, scores, and choosing among a run's snapshots."""

"""What methods, encoders and adaptation steps have in common: strict options, and a registry by name."""

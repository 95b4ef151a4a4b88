"""What methods and encoders have in common: strict options, and a registry by name."""

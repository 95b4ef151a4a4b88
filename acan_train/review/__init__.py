"""A page for looking through a run's predictions, and labelling the clips that would teach it most."""

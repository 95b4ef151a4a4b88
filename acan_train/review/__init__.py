"""A page for looking through predictions, and labelling the clips that would teach it most."""

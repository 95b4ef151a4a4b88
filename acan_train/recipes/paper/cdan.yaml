# The paper has no row for this method. It gets the same training as those that it has.
extends: paper/acan
method: cdan

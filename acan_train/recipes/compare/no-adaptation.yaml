# The default, with nothing taken from the target.
extends: default
adapt: []

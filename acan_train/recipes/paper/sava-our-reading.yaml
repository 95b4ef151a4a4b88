# Our reading of SAVA: only its outline is known.
extends: paper/acan
method: sava
encoder: i3d

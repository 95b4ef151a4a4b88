# Our reading of TCoN: only its outline is known.
extends: paper/acan
method: tcon
frames: 8

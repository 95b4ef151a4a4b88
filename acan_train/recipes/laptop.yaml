# The default, made fast: V-JEPA 2 alone, on fewer and smaller frames.
extends: default
beside: []
frames: 14
size: 128

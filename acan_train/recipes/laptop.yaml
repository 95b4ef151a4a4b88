# The default, made fast: V-JEPA 2 alone, on fewer and smaller frames.
extends: default
beside: []
timed_view: null
frames: 14
size: 128

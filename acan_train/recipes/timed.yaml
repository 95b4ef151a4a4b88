# The default with a second view of each clip, which always plays at the same speed.
extends: default
timed_view: 1.3

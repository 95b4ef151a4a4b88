# The default already encodes each video once, which is nearly all of the time that a run takes.
extends: default

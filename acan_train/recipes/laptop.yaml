# One pass of X-CLIP over the videos, which is nearly all of the time that a run takes.
extends: default
encode_once: 1

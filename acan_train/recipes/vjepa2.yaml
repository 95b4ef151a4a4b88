# The default with V-JEPA 2's plain checkpoint, whose weights saw no labelled dataset.
extends: default
encoder: vjepa2
beside: [xclip]

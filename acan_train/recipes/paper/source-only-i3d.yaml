extends: paper/source-only
encoder: i3d

extends: paper/target-only
encoder: i3d

extends: paper/acan
encoder: i3d

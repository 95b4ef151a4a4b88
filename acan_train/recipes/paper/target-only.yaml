extends: paper/acan
method: target-only

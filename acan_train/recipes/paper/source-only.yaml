extends: paper/acan
method: source-only

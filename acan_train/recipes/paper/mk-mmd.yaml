extends: paper/acan
method: mk-mmd

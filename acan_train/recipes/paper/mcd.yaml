extends: paper/acan
method: mcd

extends: paper/acan
method: coral

extends: paper/acan
method: dann

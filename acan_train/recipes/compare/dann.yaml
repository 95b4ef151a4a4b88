extends: laptop
method: dann

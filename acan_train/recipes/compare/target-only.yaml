extends: laptop
method: target-only

extends: laptop
method: source-only

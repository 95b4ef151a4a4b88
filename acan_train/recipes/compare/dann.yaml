extends: adapter
method: dann

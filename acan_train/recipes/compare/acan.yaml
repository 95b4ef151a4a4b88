extends: adapter

extends: xclip
encode_once: 1
method: target-only

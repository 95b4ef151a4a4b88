extends: xclip
encode_once: 1
method: source-only

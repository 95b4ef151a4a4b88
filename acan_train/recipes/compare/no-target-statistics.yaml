extends: compare/source-only
adapt: []

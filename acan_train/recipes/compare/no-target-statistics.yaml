extends: compare/source-only
target_statistics: false

extends: paper/source-only
method_options: {correlation: true}

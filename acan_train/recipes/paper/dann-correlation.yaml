extends: paper/dann
method_options: {correlation: true}

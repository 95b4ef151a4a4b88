extends: paper/acan
method_options: {correlation_domain_weight: 0}

extends: paper/acan
method_options: {video_domain_weight: 0, correlation_domain_weight: 0}

extends: paper/acan
method_options: {video_domain_weight: 0}

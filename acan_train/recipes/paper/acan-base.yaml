extends: paper/acan
method_options: {pcd_weight: 0}

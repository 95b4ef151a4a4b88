extends: paper/acan
method_options: {pcd_weight: 0, norm_weight: 0.05, norm: nuc}

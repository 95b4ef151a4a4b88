extends: finetune
method_options: {pcd_weight: 0}

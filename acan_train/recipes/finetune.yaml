# Where `--encoder timm/...` or `torchvision/...` starts from. Such weights learn slowly under the paper's SGD.
method: acan
method_options: {ramp: true}
encoder: timm/resnet18.a1_in1k
stride: 4
epochs: 8
optimizer: {name: adamw, learning_rate: 0.002, encoder_rate: 0.1, weight_decay: 0.05, schedule: cosine, warmup: 0.05}
test_clips: 3

# What `default`, `laptop` and `resnet18` share, and where `--encoder timm/...` or `torchvision/...` starts from.
method: self-training
balanced: true
epochs: 8
optimizer: {name: adamw, learning_rate: 0.002, encoder_rate: 0.1, weight_decay: 0.05, schedule: cosine, warmup: 0.05}
test_clips: 3

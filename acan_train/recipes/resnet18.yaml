# About a minute of training on two cores: small enough to compare methods over several seeds.
extends: finetune
encoder: timm/resnet18.a1_in1k
frozen_stages: 3
frames: 4
size: 112
stride: 4
max_steps: 200
test_clips: 2

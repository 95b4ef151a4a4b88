extends: paper/acan
method: ta3n
# TA3N learns on fixed ResNet-101 features of five frames spread over the whole video.
encoder: timm/resnet101.tv_in1k
encoder_options: {tap: -1, temporal: false}
frozen_stages: all
freeze_batchnorm: true
frames: 5
stride: whole

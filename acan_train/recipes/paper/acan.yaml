# The paper's training, which every recipe in this folder extends. docs/method.md marks where each value comes from.
method: acan
encoder: mfnet
frames: 16
size: 224
stride: 2
flip: true
batch_size: 8
epochs: 50
optimizer: {name: sgd, learning_rate: 0.005, momentum: 0.9, weight_decay: 0.0001, encoder_rate: 0.1, milestones: [0.4, 0.7]}
adapt: []
target_mix: even

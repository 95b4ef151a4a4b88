# A small encoder from random weights, sized for the synthetic clips of `acan demo`.
encoder: small
weights: none
max_steps: 400
optimizer: {name: adamw, learning_rate: 0.002, weight_decay: 0.01, schedule: cosine, warmup: 0.05}
precision: fp32
test_clips: 3

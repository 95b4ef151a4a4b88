# Where `acan adapt` starts. The model decides the method, the encoder and the clip's shape.
batch_size: 32
max_steps: 200  # Taken only for SHOT, or for --labels.
optimizer: {name: adamw, learning_rate: 0.001, adapter_rate: 0.3, weight_decay: 0, schedule: cosine, warmup: 0.05}

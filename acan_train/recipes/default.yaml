method: infomax
method_options: {classifier_only: true}
encoder: xclip
encode_once: 3
frames: 8
stride: 10000  # A shorter video lowers it, so the frames span the whole video.
batch_size: 32
balanced: true
max_steps: 1000
optimizer: {name: adamw, learning_rate: 0.002, encoder_rate: 0.1, weight_decay: 0.05, schedule: cosine, warmup: 0.05}
test_clips: 1

method: infomax
method_options: {dropout: 0.8}
encoder: xclip
encode_once: 3
classifier_only: true  # It can be sure only by finding real clusters; deeper layers can memorise their guesses.
stride: 10000  # A shorter video lowers it, so the frames span the whole video.
batch_size: 32
balanced: true
max_steps: 1000
optimizer: {name: adamw, learning_rate: 0.002, weight_decay: 0.05, schedule: cosine, warmup: 0.05}
test_clips: 1

# Information maximisation on frozen X-CLIP. It is quick, and assumes that the target shows all classes about equally.
method: infomax
method_options: {dropout: 0.8}
encoder: xclip
encode_once: 3
classifier_only: true  # It can be sure only by finding real clusters; deeper layers can memorise their guesses.
stride: whole
batch_size: 32
balanced: true
max_steps: 1000
optimizer: {name: adamw, learning_rate: 0.002, weight_decay: 0.05, schedule: cosine, warmup: 0.05}
test_clips: 1
target_mix: even

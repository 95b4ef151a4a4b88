# Information maximisation on frozen X-CLIP. It assumes that the target shows all classes about equally often.
extends: default
method: infomax
adapt: [statistics]
method_options: {dropout: 0.8}
encoder: xclip
encode_once: 3
framing: crop
level_by_clip: false
tap: whole
start: random
classifier_only: true  # Deeper layers could memorise their own guesses about the target.
max_steps: 1000
optimizer: {name: adamw, learning_rate: 0.002, weight_decay: 0.05}

method: ridge
encoder: vjepa2-ssv2  # Sees the action.
beside: [xclip]  # Sees the scene, also where nothing moves.
encode_once: 1
stride: whole
framing: whole
level_by_clip: true
test_clips: 1

# The rest is for `--method` with one that takes steps.
classifier_only: true  # It can be sure only by finding real clusters; deeper layers can memorise their guesses.
batch_size: 32
balanced: true
max_steps: 1000
optimizer: {name: adamw, learning_rate: 0.002, weight_decay: 0.05, schedule: cosine, warmup: 0.05}

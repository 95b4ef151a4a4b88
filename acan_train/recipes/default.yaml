method: ridge
encoder: vjepa2-ssv2  # Sees the action.
beside: [xclip]  # Sees the scene, also where nothing moves.
encode_once: 1
stride: whole
framing: whole
level_by_clip: true
test_clips: 1

# The rest is used only when `--method` names a method that trains in gradient steps.
classifier_only: true  # Deeper layers could memorise their own guesses about the target.
batch_size: 32
balanced: true
max_steps: 1000
optimizer: {name: adamw, learning_rate: 0.002, weight_decay: 0.05, schedule: cosine, warmup: 0.05}

method: ridge
encoder: vjepa2-ssv2  # Sees the action.
beside: [xclip]  # Sees the scene, also where nothing moves.
encode_once: 1
stride: whole
framing: whole
level_by_clip: true
test_clips: 1
tap: cells

# The rest is used only when `--method` names a method that trains in gradient steps.
start: ridge
batch_size: 32
balanced: true
max_steps: 100
optimizer: {name: sgd, learning_rate: 0.001, weight_decay: 0, schedule: cosine, warmup: 0.05}

# For `acan adapt`, on a target that shows all classes about equally often.
extends: adapt
adapt: [shot, statistics]
target_mix: even

# For `acan adapt`, on a target that shows all classes about equally often.
extends: adapt
source_free: shot
target_mix: even

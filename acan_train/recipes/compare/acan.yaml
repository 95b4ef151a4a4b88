# The paper's batch. On validation it beat both the ramp and 250 steps of 32 + 32 clips.
extends: laptop
method: acan
batch_size: 8

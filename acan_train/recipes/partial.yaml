# For a target that lacks some of the source's classes.
extends: finetune
method: partial-acan
method_options: {ramp: true}

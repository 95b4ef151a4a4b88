# The default, with nothing taken from the target.
extends: default
method_options: {adapt: false}
target_statistics: false

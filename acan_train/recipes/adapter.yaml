# ACAN from random weights, on an adapter over frozen X-CLIP and its whole tap, with the paper's batch.
extends: xclip
encode_once: 1
method: acan
method_options: {dropout: 0.5}
classifier_only: false
batch_size: 8

# Where methods that align features start on frozen X-CLIP. They need an adapter to move, and the paper's batch.
extends: xclip
encode_once: 1
method: acan
method_options: {dropout: 0.5}
classifier_only: false
batch_size: 8

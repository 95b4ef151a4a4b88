extends: finetune
method: dann
method_options: {ramp: true}

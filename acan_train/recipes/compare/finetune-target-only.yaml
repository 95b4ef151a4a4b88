extends: finetune
method: target-only

extends: finetune
method: source-only

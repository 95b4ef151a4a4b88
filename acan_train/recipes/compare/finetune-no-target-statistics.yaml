extends: compare/finetune-source-only
adapt: []

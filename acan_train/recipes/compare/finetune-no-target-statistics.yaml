extends: compare/finetune-source-only
target_statistics: false

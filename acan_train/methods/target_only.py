"""The upper bound: supervised training on the target's own labels. It is not domain adaptation."""

from acan_train.methods.source_only import SourceOnly


class TargetOnly(SourceOnly):
    uses_target_labels = True

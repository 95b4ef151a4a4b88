"""A bias for each class, which makes the predictions agree with the shares that `--target-mix` gives."""

from acan_train.adaptation.base import Step, Target
from acan_train.losses import bias_for_mix
from acan_train.models.model import Model


class KnownMix(Step):
    def __call__(self, model: Model, target: Target) -> Model:
        if target.mix is None:
            return model
        logits = target.answers(model.changed(class_bias=())).probabilities.clamp(min=1e-30).log()
        return model.changed(class_bias=tuple(bias_for_mix(logits, target.mix).tolist()))

"""A bias for each class, which makes the predictions agree with the shares that `--target-mix` gives."""

from acan_train.adaptation.base import Step, Target
from acan_train.linear.class_mix import with_room_for_rare_classes
from acan_train.losses import bias_for_mix
from acan_train.models.model import Model

_CLEAR_LEAD = 1.5
"""In logits."""


class KnownMix(Step):
    meets_mix = True

    def __call__(self, model: Model, target: Target) -> Model:
        if target.mix is None:
            return model
        logits = target.answers(model.changed(class_bias=())).probabilities.clamp(min=1e-30).log()
        mix = with_room_for_rare_classes(target.mix, logits, _CLEAR_LEAD)
        return model.changed(class_bias=tuple(bias_for_mix(logits, mix).tolist()))

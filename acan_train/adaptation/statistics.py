"""BatchNorm statistics of the unlabelled target (AdaBN; Li et al., 2016)."""

from acan_train.adaptation.base import Step, Target
from acan_train.learning.batchnorm import statistics_of, with_statistics_of
from acan_train.methods import Method
from acan_train.models.model import Model

_SAFE_SHARE = 0.2


class Statistics(Step):
    """The statistics also hold the target's mix of classes, so an uneven target is harmed by getting all of them."""

    follows = Method
    replaces_statistics = True

    def __call__(self, model: Model, target: Target) -> Model:
        adapted = with_statistics_of(target.clips, model, target.reader, target.seed)
        if not target.is_even:
            for own, sources in zip(statistics_of(adapted.method), statistics_of(model.method), strict=True):
                own.lerp_(sources, 1 - _SAFE_SHARE)
        return adapted.changed(batchnorm_statistics="target")

"""Everything that decides a run's result, in parts. Each part is defined beside the code that reads it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from pydantic import NonNegativeInt, PositiveInt

from acan_data.errors import AcanError, listing
from acan_train.adaptation.settings import Adaptation
from acan_train.learning.settings import Fit, Steps, Tuning
from acan_train.methods import Method
from acan_train.models.config import ModelConfig
from acan_train.models.settings import Frozen, Network, Pixels
from acan_train.plugins.options import Part

Keys = dict[str, Any]
"""A recipe as users write it, without any parts."""
AnyNetwork = TypeVar("AnyNetwork", Network, ModelConfig)


class General(Part):
    seed: NonNegativeInt = 0
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    test_clips: PositiveInt = 5
    score_split: Literal["test", "validation", "train"] = "test"
    """Score on `validation` while choosing settings. `train` scores the clips that were adapted on without labels."""


PARTS: tuple[type[Part], ...] = Network, Pixels, Tuning, Steps, Adaptation, General
OWNERS = {key: part for part in reversed(PARTS) for key in part.model_fields}


@dataclass(frozen=True)
class Recipe(Generic[AnyNetwork]):
    network: AnyNetwork
    """The recipe's own keys for a new model, or the config of a saved one."""
    input: Pixels | Frozen
    learn: Fit | Tuning | Steps
    adapt: Adaptation
    general: General

    @classmethod
    def around(
        cls, network: AnyNetwork, values: Keys, given: Collection[str] = (), has_labels: bool = False
    ) -> "Recipe[AnyNetwork]":
        """The parts that a run on `network` needs. `given` are the keys that the user chose."""
        keeps_statistics = Tuning.taken_from(values).freeze_batchnorm
        start = network.start if network.frozen else "random"
        adapt = Adaptation.taken_from(values).following(network.method, start, keeps_statistics, "adapt" in given)
        takes_steps = issubclass(network.method_class, Method)
        is_tuned = (takes_steps and has_labels) or any(step.trains for step in adapt.steps.values())
        learn = Steps if takes_steps and isinstance(network, Network) else Tuning if is_tuned else Fit
        reading = (Frozen if network.frozen else Pixels).taken_from(values)
        return cls(network, reading, learn.taken_from(values), adapt, General.taken_from(values))

    @property
    def parts(self) -> list[Part]:
        return [part for part in vars(self).values() if isinstance(part, Part)]

    def keys(self) -> Keys:
        """The values that decide the run. This is what its `recipe.yaml` holds."""
        values = {key: value for part in self.parts for key, value in part.model_dump(mode="json").items()}
        for key in self._idle_keys():
            group, _, name = key.rpartition(".")
            del (values[group] if group else values)[name]
        return {key: values[key] for key in ("method", "method_options", "adapt") if key in values} | values

    def unread(self, given: Collection[str]) -> dict[str, str]:
        """Those of the `given` keys that would do nothing, each with the reason."""
        absent = OWNERS.keys() - {key for part in self.parts for key in type(part).model_fields}
        reasons = {key: f"it is only for {OWNERS[key].read_by}" for key in absent} | self._idle_keys()
        return {key: why for key in sorted(given) if (why := reasons.get(key) or reasons.get(key.partition(".")[0]))}

    def _idle_keys(self) -> dict[str, str]:
        idle = {key: why for part in self.parts for key, why in part.idle_keys(self.network).items()}
        is_held = isinstance(self.learn, Steps) and self.learn.classifier_only
        if is_held and not any(step.trains for step in self.adapt.steps.values()):
            return dict.fromkeys(["optimizer.encoder_rate", "optimizer.adapter_rate"], "classifier_only is on") | idle
        return idle


def refuse_unread(reasons: Mapping[str, str]) -> None:
    if reasons:
        problems = [f"{key}: {why}" for key, why in reasons.items()]
        raise AcanError(listing("These settings would do nothing here. Remove them:", problems))

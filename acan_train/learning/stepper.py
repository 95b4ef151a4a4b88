"""One training step, for any method."""

import math
from functools import partial
from typing import Any, NamedTuple

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from acan_train.learning.batchnorm import batchnorm_layers
from acan_train.learning.settings import OptimizerConfig, Steps
from acan_train.methods import Batch, Context, Method, Phase
from acan_train.runtime.processes import ALONE, Team


class Figures(NamedTuple):
    """What a step reports, still on the device."""

    terms: dict[str, Tensor]
    measures: dict[str, Tensor]


class Stepper:
    """Holds no counter and no random state: the weights, the optimiser and the step's number decide the step."""

    def __init__(
        self,
        method: Method,
        settings: Steps,
        total_steps: int,
        accelerator: Accelerator,
        team: Team = ALONE,
        label_weight: float = 0,
        encoder_share: float = 1,
    ) -> None:
        """`label_weight` is that of the cross-entropy on the target clips that `--labels` names.

        `encoder_share` is the part of the learning rate that the method's encoder gets.
        """
        self.method, self.settings, self.total_steps, self.accelerator = method, settings, total_steps, accelerator
        self.team, self.label_weight = team, label_weight
        self.optimizer = accelerator.prepare(_optimizer(method, settings.optimizer, encoder_share))
        held = set(method.encoder.parameters()) if settings.classifier_only else set()
        self.trained_in = {
            phase: trained
            for phase in method.phases
            if (trained := [parameter for parameter in _parameters(method, phase) if parameter not in held])
        }
        method.train()
        if settings.freeze_batchnorm:
            for layer in batchnorm_layers(method):
                layer.eval()

    def __call__(self, batch: Batch, step: int) -> Figures:
        torch.manual_seed(hash((self.settings.seed, step, self.team.rank)))
        for group in self.optimizer.param_groups:
            group["lr"] = group["share"] * learning_rate(self.settings.optimizer, step, self.total_steps)
        figures, progress = Figures({}, {}), step / self.total_steps
        for number, (phase, parameters) in enumerate(self.trained_in.items()):
            gathered: list[Tensor] = []
            context = Context(progress, partial(self._gather, gathered), phase.name, figures.measures)
            with self.accelerator.autocast():
                terms = self.method.loss(batch, context)
                if self.label_weight and number == 0:
                    terms = {**terms, "target_labels": self.label_weight * self._label_loss(batch)}
            # Every process must go back through every gather, whether or not its own terms used the result.
            loss = sum([*terms.values(), *(0 * rows.float().sum() for rows in gathered)], torch.zeros(()))
            if loss.requires_grad:
                self.accelerator.backward(loss, inputs=parameters)
            # Not DistributedDataParallel, which expects every phase and ablation to use every parameter.
            self.team.average_gradients(parameters)
            self.optimizer.step()
            self.optimizer.zero_grad()
            torch.clear_autocast_cache()  # Within an outer autocast, even one that is off, the old weights would stay.
            figures.terms.update({name: value.detach() for name, value in terms.items()})
        with torch.no_grad():
            self.method.after_step(Context(progress, self.team.gather, self.method.phases[-1].name, figures.measures))
        return figures

    def _gather(self, gathered: list[Tensor], rows: Tensor) -> Tensor:
        rows = self.team.gather(rows)
        if self.team.size > 1 and rows.requires_grad:
            gathered.append(rows)
        return rows

    def _label_loss(self, batch: Batch) -> Tensor:
        """Beside the target's other clips, since a few labelled ones alone would give BatchNorm wrong statistics."""
        others = batch.target[0] if self.method.target_views > 1 else batch.target
        logits = self.method.predict(torch.cat([batch.labelled, others], dim=int(self.method.clips > 1)))
        return cross_entropy(logits[: len(batch.labelled_labels)], batch.labelled_labels)

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        empty = {key: value for key, value in self.method.state_dict().items() if not value.numel()}
        state = state | {"method": empty | state["method"]}  # Earlier releases lacked some buffers that start empty.
        for name, part in self._parts().items():
            if name in state:
                part.load_state_dict(state[name])

    def _parts(self) -> dict[str, Any]:
        scaler = {"scaler": self.accelerator.scaler} if self.accelerator.scaler else {}
        return {"method": self.method, "optimizer": self.optimizer, **scaler}


def learning_rate(config: OptimizerConfig, step: int, total_steps: int) -> float:
    progress = step / total_steps
    if config.schedule == "steps":
        decay = 0.1 ** sum(progress >= milestone for milestone in config.milestones)
    else:
        decay = (1 + math.cos(math.pi * progress)) / 2
    return config.learning_rate * decay * min(1, (step + 1) / max(config.warmup * total_steps, 1))


def _optimizer(method: Method, config: OptimizerConfig, encoder_share: float) -> torch.optim.Optimizer:
    encoder = _parameters(method, Phase(parts=("encoder",)))
    in_encoder = set(encoder)
    groups: list[dict[str, Any]] = [
        {"params": [each for each in _parameters(method, Phase()) if each not in in_encoder], "share": 1},
        {"params": encoder, "share": encoder_share},
    ]
    if config.name == "sgd":
        return torch.optim.SGD(groups, momentum=config.momentum, weight_decay=config.weight_decay)
    return torch.optim.AdamW(groups, betas=(config.momentum, 0.999), weight_decay=config.weight_decay, fused=True)


def _parameters(method: Method, phase: Phase) -> list[nn.Parameter]:
    parts = [method.get_submodule(name) for name in phase.parts] or [method]
    return [parameter for part in parts for parameter in part.parameters() if parameter.requires_grad]

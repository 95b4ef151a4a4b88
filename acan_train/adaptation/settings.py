"""The keys of a recipe that list the adaptation steps."""

from typing import Any, Self

from pydantic import Field

from acan_data.errors import AcanError
from acan_train import adaptation, methods
from acan_train.adaptation.mix import Mix
from acan_train.plugins.options import Part


class Adaptation(Part):
    adapt: tuple[str, ...] | None = None
    """The adaptation steps, in order. By default, those that the method names."""
    step_options: dict[str, dict[str, Any]] = Field(default_factory=dict)
    target_mix: Mix = "unknown"
    """How common each class is in the target: `even`, or rough shares by name."""

    @property
    def steps(self) -> dict[str, adaptation.Step]:
        return {name: adaptation.create(name, **self.step_options.get(name, {})) for name in self.adapt or ()}

    def following(self, method: str, start: str, freeze_batchnorm: bool, is_chosen: bool) -> Self:
        """With its steps and their options written out.

        If they do not suit the method, a shipped recipe's steps give way to the method's own. Steps that the user has
        chosen are refused.
        """
        kind = methods.load(method)
        usual = usual_steps(kind, start)
        names = usual if self.adapt is None else self.adapt
        if problems := [problem for name in names if (problem := _unsuited(name, method, freeze_batchnorm))]:
            if is_chosen and self.adapt:
                raise AcanError(problems[0])
            names = tuple(name for name in usual if not _unsuited(name, method, freeze_batchnorm))
        if isinstance(self.target_mix, dict) and not any(adaptation.registry.load(name).meets_mix for name in names):
            names += kind.adapt_to_a_mix
        if strangers := sorted(self.step_options.keys() - set(names)):
            raise AcanError(f"step_options has options for {strangers[0]!r}, which is not in the list `adapt`.")
        steps = self.model_copy(update={"adapt": names}).steps
        options = {name: values for name in names if (values := steps[name].config.model_dump(mode="json"))}
        return self.model_copy(update={"adapt": names, "step_options": options})

    def idle_keys(self, network: Any) -> dict[str, str]:
        return {"target_mix": "the run has no adaptation step"} if network.method_class.adapt and not self.adapt else {}


def usual_steps(kind: type[methods.BaseMethod], start: str) -> tuple[str, ...]:
    """A head that starts from ridge is adapted as ridge is, unless its method names steps of its own."""
    if start != "ridge" or kind.adapt != methods.Method.adapt or kind.uses_target_labels:
        return kind.adapt
    return methods.load("ridge").adapt if issubclass(kind, methods.LinearHead) else kind.adapt


def _unsuited(name: str, method: str, freeze_batchnorm: bool) -> str | None:
    step, kind = adaptation.registry.load(name), methods.load(method)
    if not issubclass(kind, step.follows):
        usual = ", ".join(kind.adapt) or "none"
        return f"The adaptation step {name} cannot follow the method {method}. That method's usual steps are: {usual}."
    if step.replaces_statistics and freeze_batchnorm:
        return f"The step `{name}` changes BatchNorm's statistics, which freeze_batchnorm keeps. Drop one of them."
    return None

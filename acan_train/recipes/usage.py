"""Which of a recipe's keys a run reads."""

from collections.abc import Collection, Mapping
from typing import Any

from acan_data.errors import AcanError, listing
from acan_train import adaptation, methods
from acan_train.evaluation.selection import Selection
from acan_train.models.config import ModelConfig
from acan_train.models.settings import Network
from acan_train.recipes.completion import trains_in_steps
from acan_train.recipes.recipe import Recipe
from acan_train.training.settings import Training


def unread_keys(recipe: Recipe, saved: ModelConfig | None = None, has_labels: bool = False) -> dict[str, str]:
    """Each key of a completed recipe that would do nothing, with the reason. `saved` is the model to be adapted."""
    network = saved or recipe
    kind, frozen = methods.load(network.method), saved.frozen if saved else recipe.encode_once > 0
    step_trains = any(adaptation.registry.load(step).trains for step in recipe.adapt or ())
    method_trains = trains_in_steps(kind) and (has_labels or not saved)
    encoder_learns = step_trains or saved or not recipe.classifier_only
    no_training = (
        "this run takes no gradient steps" if saved else f"the method {network.method} takes no gradient steps"
    )
    cases: list[tuple[object, Collection[str], str]] = [
        (saved, Network.model_fields.keys() - ({"encode_once"} if frozen else set()), "the saved model decides it"),
        (not (method_trains or step_trains), Training.model_fields.keys() - {"seed"}, no_training),
        (saved or not method_trains, Selection.model_fields, "there is no training on a source to take snapshots of"),
        (saved, ["balanced", "classifier_only"], "adapting a saved model uses no source"),
        (not recipe.rules, ["snapshots"], "the selection rule is `last`"),
        (recipe.max_steps, ["epochs"], "max_steps sets the run's length"),
        (recipe.optimizer.schedule != "steps", ["optimizer.milestones"], "the schedule is not `steps`"),
        (frozen, ["frozen_stages", "optimizer.encoder_rate"], "encode_once freezes the whole encoder"),
        (not frozen, ["optimizer.adapter_rate"], "there is an adapter only under encode_once"),
        (not encoder_learns, ["optimizer.encoder_rate", "optimizer.adapter_rate"], "classifier_only is on"),
        (recipe.weights == "none", ["optimizer.encoder_rate"], "an encoder with random weights gets the whole rate"),
        (frozen and recipe.encode_once < 2, ["flip"], "only the centre view of each video is encoded"),
        (network.level_by_clip, ["normalise_by_domain"], "level_by_clip corrects each clip on its own"),
        (kind.adapt and not recipe.adapt, ["target_mix"], "the run has no adaptation step"),
    ]
    return {key: reason for applies, keys, reason in reversed(cases) if applies for key in keys}


def refuse_unread(given: Collection[str], *runs: Mapping[str, str]) -> None:
    """Refuses the given keys that none of the runs reads. Each run is given as its `unread_keys`."""
    reasons = {key: [unread.get(key) or unread.get(key.partition(".")[0]) for unread in runs] for key in sorted(given)}
    if problems := [f"{key}: {each[0]}" for key, each in reasons.items() if all(each)]:
        raise AcanError(listing("These settings would do nothing here. Remove them:", problems))


def keys_in_use(recipe: Recipe, unread: Collection[str]) -> dict[str, Any]:
    """The values that decide the run. This is what its `recipe.yaml` holds."""
    inner = {key.partition(".")[2] for key in unread if key.startswith("optimizer.")}
    excluded: Any = {"optimizer": inner} | dict.fromkeys(unread, True)
    values = recipe.model_dump(mode="json", exclude=excluded)
    return {key: values[key] for key in ("method", "method_options", "adapt") if key in values} | values

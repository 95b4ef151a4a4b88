"""Recipes: small YAML files that set some of a run's keys, and may extend another recipe."""

from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from acan_data.errors import AcanError, listing, unknown
from acan_data.system.values import as_plain
from acan_train import encoders, methods
from acan_train.adaptation.mix import parse_mix
from acan_train.learning.settings import Steps
from acan_train.models.config import ModelConfig
from acan_train.models.folder import WEIGHTS
from acan_train.models.settings import Network
from acan_train.plugins.local import register
from acan_train.recipes.migrations import is_of_an_early_run, upgraded
from acan_train.recipes.parsing import dotted_keys, merge, parse_assignments, parse_yaml
from acan_train.recipes.recipe import OWNERS, Keys, Recipe

_SHIPPED = Path(__file__).parent
_OF_THE_ENCODER = ("encoder_options", "weights", "frozen_stages", "beside")


class Written(NamedTuple):
    """A recipe as files and flags give it."""

    values: Keys
    given: set[str]
    """The keys that the user chose, in flags or in a file of their own."""

    def for_training(self) -> Recipe[Network]:
        (network := Network.taken_from(self.values).with_defaults()).check()
        recipe = Recipe.around(network, *self)
        if network.frozen and isinstance(recipe.learn, Steps) and recipe.learn.batch_size < 2:
            raise AcanError("Training on stored features needs a --batch-size of two clips or more.")
        return recipe

    def for_adapting(self, saved: ModelConfig, has_labels: bool) -> Recipe[ModelConfig]:
        return Recipe.around(saved, {"test_clips": saved.test_clips} | self.values, self.given, has_labels)


def names() -> list[str]:
    return sorted(path.relative_to(_SHIPPED).with_suffix("").as_posix() for path in _SHIPPED.rglob("*.yaml"))


def starting_point(encoder: object, method: object = None) -> str | None:
    """The recipe for a run that names none. None stands for the keys' own defaults."""
    of_encoder = encoders.registry.load(str(register(encoder))).recipe if encoder else "default"
    if method is None:
        return of_encoder
    kind = methods.load(str(register(method)))
    if load(of_encoder).values.get("encode_once"):
        return of_encoder if kind.recipe == "default" else kind.recipe
    return kind.recipe if issubclass(kind, methods.TableMethod) else of_encoder


def load(recipe: str | None, *overrides: Mapping[str, Any]) -> Written:
    """A shipped recipe or a file, with `overrides` on top, the last one winning."""
    layers = [*_files(recipe), *((_with_plugins_named(values), True) for values in overrides)]
    values = reduce(_overlay, (values for values, _ in layers), Keys())
    if strangers := [f"{key}: unknown key" for key in values if key not in OWNERS]:
        raise AcanError(f"{listing('Bad recipe:', strangers)}\nIts keys are: {', '.join(sorted(OWNERS))}.")
    chosen = reduce(_overlay, (values for values, is_chosen in layers if is_chosen), Keys())
    return Written(values, set(dotted_keys(chosen)))


def from_keywords(keywords: Mapping[str, Any]) -> Keys:
    """The recipe's keys in the flags of a command, or in the keywords of its function."""
    keys = {key: as_plain(value) for key, value in keywords.items() if value is not None}
    assignments = keys.pop("set", ())
    if isinstance(keys.get("target_mix"), str):
        keys["target_mix"] = parse_mix(keys["target_mix"])
    if isinstance(keys.get("weights"), Path):
        keys["weights"] = str(keys["weights"])
    return combine(keys, parse_assignments(assignments))


def combine(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """The second's values win, and its way of giving the run's length replaces the first's."""
    gives_length = second.get("max_steps") or "epochs" in second
    return merge(_without(first, "max_steps", "epochs") if gives_length else first, second)


def _files(recipe: str | None, folder: Path = Path(), *seen: Path) -> Iterator[tuple[dict[str, Any], bool]]:
    """The values of each file, from the one that extends no other, and whether a user chose them."""
    if recipe is None:
        return
    path = (_SHIPPED / f"{recipe}.yaml" if recipe in names() else folder / recipe).resolve()
    if not path.is_file():
        raise unknown("recipe or file", recipe, names())
    if path in seen:
        raise AcanError(f"The recipe {path} extends itself.")
    values = parse_yaml(path.read_bytes(), str(path))
    if not values:
        raise AcanError(f"The recipe {path} is empty. To start from the default, write `extends: default` in it.")
    if not isinstance(values, dict):
        raise AcanError(f"{path} must hold `key: value` lines.")
    if parent := values.pop("extends", None):
        yield from _files(str(parent), path.parent, *seen, (folder / recipe).absolute(), path)
    came_with_a_run = any(map(_is_in_a_run, (*seen, folder / recipe, path)))
    is_chosen = recipe not in names() and not is_of_an_early_run(values)
    values = upgraded(values) if is_of_an_early_run(values) else values
    yield _with_plugins_named(values, None if came_with_a_run else path.parent), is_chosen


def _is_in_a_run(recipe: Path) -> bool:
    """Or beside one, under its name, as a sweep keeps them."""
    folders = recipe.with_suffix(""), *recipe.absolute().parents
    return (recipe.parent / "model" / WEIGHTS).exists() or any((folder / "run.json").exists() for folder in folders)


def _with_plugins_named(values: Mapping[str, Any], folder: Path | None = Path()) -> dict[str, Any]:
    """With a name for each plugin that is given as a file or a class."""

    def named(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(named, value))
        return _with_plugins_named(value, folder) if isinstance(value, dict) else register(value, folder)

    values = dict(values)
    if isinstance(options := values.get("step_options"), dict):
        values["step_options"] = {named(step): own for step, own in options.items()}
    return values | {key: named(values[key]) for key in ("method", "encoder", "beside", "adapt") if key in values}


def _overlay(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """Choosing another method or encoder drops the settings that belonged to the old one."""
    if "encoder" in base and top.get("encoder", base["encoder"]) != base["encoder"]:
        base = _without(base, *_OF_THE_ENCODER)
    if "method" in top and top["method"] != base.get("method", Network().method):
        base = {**base, "method_options": _shared_options(base.get("method_options"), str(top["method"]))}
    return combine(base, top)


def _shared_options(options: Any, method: str) -> dict[str, Any]:
    """Dropout is a matter of training, not of adaptation: two methods on one recipe get the same."""
    shared = {"dropout"} & methods.load(method).Config.model_fields.keys()
    return {key: options[key] for key in shared if isinstance(options, dict) and key in options}


def _without(values: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}

"""Recipes: small YAML files that set some of `Recipe`'s keys, and may extend another recipe."""

from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from acan_data.errors import AcanError, unknown
from acan_train import encoders, methods
from acan_train.models.folder import WEIGHTS
from acan_train.plugins.local import register
from acan_train.recipes.migrations import is_whole, upgraded
from acan_train.recipes.parsing import dotted_keys, merge, parse_assignments, parse_yaml
from acan_train.recipes.recipe import Recipe

__all__ = ["combine", "given_keys", "load", "names", "parse_assignments", "starting_point"]

_SHIPPED = Path(__file__).parent
_OF_THE_ENCODER = ("encoder_options", "weights", "frozen_stages", "beside")


def names() -> list[str]:
    return sorted(path.relative_to(_SHIPPED).with_suffix("").as_posix() for path in _SHIPPED.rglob("*.yaml"))


def starting_point(encoder: object, method: object = None) -> str | None:
    """The recipe for a run that names none. None stands for `Recipe`'s own defaults."""
    of_encoder = encoders.registry.load(str(register(encoder))).recipe if encoder else "default"
    if method is None:
        return of_encoder
    kind = methods.load(str(register(method)))
    if of_encoder and load(of_encoder).encode_once:
        return of_encoder if kind.recipe == "default" else kind.recipe
    return kind.recipe if issubclass(kind, methods.TableMethod) else of_encoder


def load(recipe: str | None, *overrides: Mapping[str, Any]) -> Recipe:
    """A shipped recipe or a file, with `overrides` on top, the last one winning."""
    layers = [*(values for values, _ in _files(recipe)), *map(_understood, overrides)]
    return Recipe.parse(reduce(_overlay, layers, dict[str, Any]()), "recipe")


def given_keys(recipe: str | None, *overrides: Mapping[str, Any]) -> set[str]:
    """The keys that the user chose, in flags or in a file of their own."""
    layers = [*(values for values, is_chosen in _files(recipe) if is_chosen), *map(_understood, overrides)]
    return set(dotted_keys(reduce(_overlay, layers, dict[str, Any]())))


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
    yield _understood(values, None if came_with_a_run else path.parent), recipe not in names() and not is_whole(values)


def _is_in_a_run(recipe: Path) -> bool:
    """Or beside one, under its name, as a sweep keeps them."""
    folders = recipe.with_suffix(""), *recipe.absolute().parents
    return (recipe.parent / "model" / WEIGHTS).exists() or any((folder / "run.json").exists() for folder in folders)


def _understood(values: Mapping[str, Any], folder: Path | None = Path()) -> dict[str, Any]:
    """In today's keys, and with a name for each plugin that is given as a file or a class."""

    def named(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(named, value))
        return _understood(value, folder) if isinstance(value, dict) else register(value, folder)

    values = upgraded(values)
    if isinstance(options := values.get("step_options"), dict):
        values["step_options"] = {named(step): own for step, own in options.items()}
    return values | {key: named(values[key]) for key in ("method", "encoder", "beside", "adapt") if key in values}


def _overlay(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """Choosing another method or encoder drops the settings that belonged to the old one."""
    if "encoder" in base and top.get("encoder", base["encoder"]) != base["encoder"]:
        base = _without(base, *_OF_THE_ENCODER)
    if "method" in top and top["method"] != base.get("method", Recipe().method):
        base = {**base, "method_options": _shared_options(base.get("method_options"), str(top["method"]))}
    return combine(base, top)


def _shared_options(options: Any, method: str) -> dict[str, Any]:
    """Dropout is a matter of training, not of adaptation: two methods on one recipe get the same."""
    shared = {"dropout"} & methods.load(method).Config.model_fields.keys()
    return {key: options[key] for key in shared if isinstance(options, dict) and key in options}


def _without(values: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}

"""Recipes: small YAML files that set some of `Recipe`'s keys, and may extend another recipe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acan_data.errors import AcanError, unknown
from acan_train import methods
from acan_train.recipes.completion import check, check_tap, complete
from acan_train.recipes.parsing import merge, parse_assignments, parse_yaml
from acan_train.recipes.recipe import Recipe

__all__ = ["check", "check_tap", "combine", "complete", "load", "names", "parse_assignments", "starting_point"]

_SHIPPED = Path(__file__).parent
_STARTING_POINTS = {"vjepa2-ssv2": "default", "xclip": "default", "vjepa2": "vjepa2"}
_STARTING_POINTS |= dict.fromkeys(("timm", "torchvision"), "finetune")
_OF_THE_ENCODER = ("encoder_options", "weights", "frozen_stages", "beside")


def names() -> list[str]:
    return sorted(path.relative_to(_SHIPPED).with_suffix("").as_posix() for path in _SHIPPED.rglob("*.yaml"))


def starting_point(encoder: str | None, method: str | None = None) -> str | None:
    """The recipe for a run that names none. None stands for `Recipe`'s own defaults."""
    recipe = _STARTING_POINTS.get(str(encoder or "vjepa2-ssv2").partition("/")[0])
    aligns_features = method is not None and methods.registry.load(str(method)).aligns_features
    return "adapter" if recipe in ("default", "vjepa2") and aligns_features else recipe


def load(recipe: str | None, *overrides: Mapping[str, Any]) -> Recipe:
    """A shipped recipe or a file, with `overrides` on top, the last one winning."""
    values = _read(recipe, Path(), ()) if recipe else {}
    for override in overrides:
        values = _overlay(values, override)
    return Recipe.parse(values, "recipe")


def combine(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """Two parts of one command line as one override, so that neither is taken for a leftover of the recipe."""
    return merge(_without(first, "max_steps") if "epochs" in second else first, second)


def with_classifier_only_as_a_key(values: Mapping[str, Any]) -> dict[str, Any]:
    """The `recipe.yaml` of a run of format 1 has it among the method's options."""
    options = values.get("method_options")
    if not (isinstance(options, dict) and "classifier_only" in options):
        return dict(values)
    moved = {"classifier_only": options["classifier_only"], "method_options": _without(options, "classifier_only")}
    return {**values, **moved}


def _read(recipe: str, folder: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    path = (_SHIPPED / f"{recipe}.yaml" if recipe in names() else folder / recipe).resolve()
    if not path.is_file():
        raise unknown("recipe or file", recipe, names())
    if path in extended_by:
        raise AcanError(f"The recipe {path} extends itself.")
    values = parse_yaml(path.read_bytes(), str(path))
    if not values:
        raise AcanError(f"The recipe {path} is empty. To start from the default, write `extends: default` in it.")
    if not isinstance(values, dict):
        raise AcanError(f"{path} must hold `key: value` lines.")
    parent = values.pop("extends", None)
    return _overlay(_read(str(parent), path.parent, (*extended_by, path)) if parent else {}, values)


def _overlay(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """Choosing another method, encoder or length drops the settings that belonged to the old one."""
    if "encoder" in base and top.get("encoder", base["encoder"]) != base["encoder"]:
        base = _without(base, *_OF_THE_ENCODER)
    if "method" in top and top["method"] != base.get("method", Recipe().method):
        base = {**base, "method_options": _shared_options(base.get("method_options"), str(top["method"]))}
    return combine(base, with_classifier_only_as_a_key(top))


def _shared_options(options: Any, method: str) -> dict[str, Any]:
    """Dropout is a matter of training, not of adaptation: two methods on one recipe get the same."""
    shared = {"dropout"} & methods.registry.load(method).Config.model_fields.keys()
    return {key: options[key] for key in shared if isinstance(options, dict) and key in options}


def _without(values: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}

"""Recipes: small YAML files that set some of `Recipe`'s keys, and may extend another recipe."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from acan_data.errors import AcanError, unknown
from acan_train.config import Recipe

_SHIPPED = Path(__file__).parent
_STARTING_POINTS = {"xclip": "default", "timm": "finetune", "torchvision": "finetune"}
_OWNERS = {"method_options": "method", "encoder_options": "encoder", "weights": "encoder", "frozen_stages": "encoder"}


def names() -> list[str]:
    return sorted(path.relative_to(_SHIPPED).with_suffix("").as_posix() for path in _SHIPPED.rglob("*.yaml"))


def starting_point(encoder: str | None) -> str | None:
    """The recipe for a run that names none. None stands for `Recipe`'s own defaults, the paper's."""
    return _STARTING_POINTS.get(str(encoder or "xclip").partition("/")[0])


def load(recipe: str | None, *overrides: Mapping[str, Any]) -> Recipe:
    """A shipped recipe or a file, with `overrides` on top, the last one winning."""
    values = _read(recipe, Path(), ()) if recipe else {}
    for override in overrides:
        values = _overlay(values, override)
    return Recipe.parse(values, "recipe")


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`["optimizer.name=adamw"]` to `{"optimizer": {"name": "adamw"}}`."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise AcanError(f"--set takes KEY=VALUE, not {assignment!r}.")
        value = _parse_yaml(text, f"--set {assignment}")
        for part in reversed(key.strip().split(".")):
            value = {part: value}
        values = _merge(values, value)
    return values


def _read(recipe: str, folder: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    path = (_SHIPPED / f"{recipe}.yaml" if recipe in names() else folder / recipe).resolve()
    if not path.is_file():
        raise unknown("recipe or file", recipe, names())
    if path in extended_by:
        raise AcanError(f"The recipe {path} extends itself.")
    values = _parse_yaml(path.read_bytes(), str(path)) or {}
    if not isinstance(values, dict):
        raise AcanError(f"{path} must hold `key: value` lines.")
    parent = values.pop("extends", None)
    return _overlay(_read(str(parent), path.parent, (*extended_by, path)), values) if parent else values


def _overlay(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """Choosing another method, encoder or length drops the settings that belonged to the old one."""
    current = Recipe().model_dump() | dict(base)
    stale = [key for key, owner in _OWNERS.items() if owner in top and top[owner] != current[owner]]
    stale += ["max_steps"] if "epochs" in top else []
    return _merge({key: value for key, value in base.items() if key not in stale}, top)


def _merge(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in top.items():
        both_nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_nested else value
    return merged


class _NoRepeatedKeys(yaml.SafeLoader):
    """PyYAML lets a repeated key silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"the key {repeated[0]!r} appears twice")
        return super().construct_mapping(node, deep)


def _parse_yaml(text: str | bytes, where: str) -> Any:
    try:
        return yaml.load(text, _NoRepeatedKeys)
    except yaml.YAMLError as error:
        raise AcanError(f"{where} is not valid YAML: {error}") from None

"""Settings as people type them: YAML, `--set KEY=VALUE` and `--vary KEY=A,B,C`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

import yaml

from acan_data.errors import AcanError


def parse_assignments(assignments: Iterable[str] | Mapping[str, Any]) -> dict[str, Any]:
    """`["optimizer.name=adamw"]`, or `{"optimizer.name": "adamw"}`, to `{"optimizer": {"name": "adamw"}}`."""
    texts = [assignments] if isinstance(assignments, str) else assignments
    pairs = assignments.items() if isinstance(assignments, Mapping) else map(_key_and_value, texts)
    return reduce(merge, (nested(*pair) for pair in pairs), dict[str, Any]())


def _key_and_value(assignment: str) -> tuple[str, Any]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise AcanError(f"--set takes KEY=VALUE, not {assignment!r}.")
    return key, parse_yaml(text, f"--set {assignment}")


def parse_variation(variation: str) -> tuple[str, list[Any]]:
    """`"batch_size=8,32"` to `("batch_size", [8, 32])`."""
    key, _, text = variation.partition("=")
    if not (key.strip() and (values := parse_yaml(f"[{text}]", f"--vary {variation}"))):
        raise AcanError(f"--vary takes KEY=A,B,C, not {variation!r}.")
    return key.strip(), values


def nested(dotted_key: str, value: Any) -> dict[str, Any]:
    return reduce(lambda inner, part: {part: inner}, reversed(dotted_key.strip().split(".")), value)


def dotted_keys(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        yield from dotted_keys(value, f"{prefix}{key}.") if isinstance(value, dict) else [f"{prefix}{key}"]


def merge(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in top.items():
        both_nested = isinstance(value, dict) and isinstance(base.get(key), dict) and key != "target_mix"
        merged[key] = merge(base[key], value) if both_nested else value
    return merged


def parse_yaml(text: str | bytes, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise AcanError(f"{where} is not valid YAML: {error}") from None


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML lets a repeated key silently replace the first."""
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"the key {repeated[0]!r} appears twice")
        return super().construct_mapping(node, deep)


# PyYAML follows YAML 1.1, in which 1e3 is text.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), None)

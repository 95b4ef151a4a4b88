"""The rows of a sweep's table: their recipes, and which row each is compared with."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from acan_data.errors import AcanError, unknown
from acan_data.system.text import without_folders
from acan_train import adaptation, methods, recipes
from acan_train.adaptation.settings import usual_steps
from acan_train.recipes.parsing import nested, parse_variation
from acan_train.recipes.recipe import Keys, refuse_unread
from acan_train.runs.settings import differences


def load_rows(
    names: Sequence[str], overrides: Mapping[str, Any], weights: Mapping[str, str], variations: Sequence[str] = ()
) -> dict[str, Keys]:
    """Each recipe at each point of the grid, checked, so that a mistake shows now and not hours into the sweep."""
    rows, reasons = dict[str, Keys](), defaultdict(list)
    for name, (label, point) in product(names, list(_grid(variations))):
        row = (name if name in recipes.names() else Path(name).stem) + label
        if row in rows:
            raise AcanError(f"Two recipes of the sweep are called {row!r}.")
        recipe = (written := recipes.load(name, recipes.combine(overrides, point))).for_training()
        for key in written.given:
            reasons[key].append(recipe.unread([key]).get(key))
        file = weights.get(recipe.network.encoder, recipe.network.weights)
        rows[row] = recipe.keys() | {"weights": file if file in ("pretrained", "none") else str(Path(file).absolute())}
    refuse_unread({key: str(each[0]) for key, each in sorted(reasons.items()) if all(each)})  # Unless any row reads it.
    if unused := set(weights) - {recipe["encoder"] for recipe in rows.values()}:
        raise AcanError(f"--weights takes ENCODER=PATH, and no recipe of the sweep uses the encoder {min(unused)!r}.")
    return rows


def choose_baselines(rows: Mapping[str, Keys], named: str | None) -> dict[str, str]:
    """Each row's baseline: the named row, or else the source-only row on its encoder that is most like it."""
    if named is not None:
        if named not in rows:
            raise unknown("baseline row", named, rows)
        return {row: named for row in rows if row != named}
    controls = [row for row, recipe in rows.items() if recipe["method"] == "source-only"]
    chosen = {row: best for row in rows if row not in controls and (best := closest(rows, row, controls))}
    used = [row for row in controls if row in chosen.values()] or controls[:1]
    return chosen | {row: best for row in controls if row not in used and (best := closest(rows, row, used))}


def closest(rows: Mapping[str, Keys], row: str, candidates: Sequence[str]) -> str | None:
    """Among equals, the one without ACAN's correlation feature, and then the first."""

    def unlikeness(other: str) -> tuple[int, bool]:
        return len(other_differences(rows[row], rows[other])), bool(rows[other]["method_options"].get("correlation"))

    return min(
        (other for other in candidates if rows[other]["encoder"] == rows[row]["encoder"]), key=unlikeness, default=None
    )


def other_differences(first: Keys, second: Keys) -> list[str]:
    """The keys that two rows both read and in which they differ, beyond their method and its own options."""

    def training(recipe: Keys) -> Keys:
        usual = usual_steps(methods.load(recipe["method"]), recipe.get("start", "random"))
        steps = None if tuple(recipe["adapt"]) == usual else recipe["adapt"]
        own = {"method": None, "method_options": None, "seed": None, "adapt": steps}
        return recipe | own | {key: value for key, value in recipe["method_options"].items() if key == "dropout"}

    return [key for key, *_ in differences(training(first), training(second), shared_only=True)]


def knowledge_of(recipe: Keys) -> str:
    """What a row knows or assumes about the target."""
    method, mix = methods.load(recipe["method"]), recipe.get("target_mix")
    parts: list[Any] = [method, *map(adaptation.registry.load, recipe["adapt"])]
    facts = {
        "its training labels": method.uses_target_labels,
        "the labels that score it": recipe.get("selection") == "oracle",
        "its class shares": isinstance(mix, dict),
        "that its classes are even": mix == "even" or any(part.assumes_even_target for part in parts),
    }
    return ", ".join(fact for fact in facts if facts[fact]) or "only its unlabelled clips"


def shown(key: str, value: Any) -> str:
    """A setting as a table may print it: without local folders."""
    values = [without_folders({key: value})[key]]
    return f"{key}={yaml.safe_dump(values, default_flow_style=True, width=10**6, allow_unicode=True).strip()[1:-1]}"


def _grid(variations: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    axes = dict(map(parse_variation, variations))
    if len(axes) < len(variations):
        raise AcanError("--vary names a key twice. Give all its values at once: KEY=A,B,C.")
    if "seed" in axes:
        raise AcanError("Seeds are averaged, not compared. Use --seeds for their number, and --set seed for the first.")
    for values in product(*axes.values()):
        point: dict[str, Any] = {}
        for key, value in zip(axes, values, strict=True):
            point = recipes.combine(point, nested(key, value))
        yield "".join(f" {shown(*setting)}" for setting in zip(axes, values, strict=True)), point

"""The rows of a sweep's table: their recipes, and which row each is compared with."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from acan_data.errors import AcanError, unknown
from acan_data.system.text import without_folders
from acan_train import methods, recipes
from acan_train.recipes.completion import check, complete
from acan_train.recipes.parsing import nested, parse_variation
from acan_train.recipes.recipe import Recipe
from acan_train.recipes.usage import refuse_unread, unread_keys
from acan_train.runs.settings import differences


def load_rows(
    names: Sequence[str], overrides: Mapping[str, Any], weights: Mapping[str, str], variations: Sequence[str] = ()
) -> dict[str, Recipe]:
    """Each recipe at each point of the grid, checked, so that a mistake shows now and not hours into the sweep."""
    rows, readers = dict[str, Recipe](), defaultdict(list)
    for name, (label, point) in product(names, list(_grid(variations))):
        row = (name if name in recipes.names() else Path(name).stem) + label
        if row in rows:
            raise AcanError(f"Two recipes of the sweep are called {row!r}.")
        given = recipes.given_keys(name, chosen := recipes.combine(overrides, point))
        check(recipe := complete(recipes.load(name, chosen), given))
        for key in given:
            readers[key].append(unread_keys(recipe))
        file = weights.get(recipe.encoder, recipe.weights)
        anywhere = file if file in ("pretrained", "none") else str(Path(file).absolute())
        rows[row] = recipe.model_copy(update={"weights": anywhere})
    for key, unread in readers.items():  # A setting is of use if any row reads it.
        refuse_unread([key], *unread)
    if unused := set(weights) - {recipe.encoder for recipe in rows.values()}:
        raise AcanError(f"--weights takes ENCODER=PATH, and no recipe of the sweep uses the encoder {min(unused)!r}.")
    return rows


def choose_baselines(rows: Mapping[str, Recipe], named: str | None) -> dict[str, str]:
    """Each row's baseline: the named row, or else the source-only row on its encoder that is most like it."""
    if named is not None:
        if named not in rows:
            raise unknown("baseline row", named, rows)
        return {row: named for row in rows if row != named}
    controls = [row for row, recipe in rows.items() if recipe.method == "source-only"]
    chosen = {row: best for row in rows if row not in controls and (best := closest(rows, row, controls))}
    used = [row for row in controls if row in chosen.values()] or controls[:1]
    return chosen | {row: best for row in controls if row not in used and (best := closest(rows, row, used))}


def closest(rows: Mapping[str, Recipe], row: str, candidates: Sequence[str]) -> str | None:
    """Among equals, the one without ACAN's correlation feature, and then the first."""

    def unlikeness(other: str) -> tuple[int, bool]:
        return len(other_differences(rows[row], rows[other])), bool(rows[other].method_options.get("correlation"))

    return min(
        (other for other in candidates if rows[other].encoder == rows[row].encoder), key=unlikeness, default=None
    )


def other_differences(first: Recipe, second: Recipe) -> list[str]:
    """The keys in which two rows differ beyond their method and its own options."""

    both_have_dropout = all("dropout" in recipe.method_options for recipe in (first, second))

    def training(recipe: Recipe) -> dict[str, Any]:
        dropout = {"dropout": recipe.method_options["dropout"]} if both_have_dropout else {}
        steps = {"adapt": None} if recipe.adapt == methods.load(recipe.method).adapt else {}
        return recipe.model_dump(exclude={"method", "method_options", "seed"}) | dropout | steps

    return [key for key, *_ in differences(training(first), training(second))]


def told(recipe: Recipe) -> str:
    """What a row knows or assumes about the target, beyond its unlabelled clips."""
    method = methods.registry.load(recipe.method)
    mix = "unknown" if "target_mix" in unread_keys(recipe) else recipe.target_mix
    facts = {
        "training labels": method.uses_target_labels,
        "scored labels": recipe.selection == "oracle",
        "class shares": isinstance(mix, dict),
        "even classes": method.assumes_even_target or mix == "even" or "shot" in (recipe.adapt or ()),
    }
    return ", ".join(fact for fact in facts if facts[fact]) or "nothing"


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

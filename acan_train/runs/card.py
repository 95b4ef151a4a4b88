"""The README that travels with a model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acan_data.system import markdown
from acan_train.evaluation.summary import describe_run
from acan_train.models.model import Model
from acan_train.recipes.recipe import Recipe


def model_card(model: Model, recipe: Recipe, metrics: Mapping[str, Any]) -> str:
    template = markdown.templates(Path(__file__).parent).get_template("card.md")
    return template.render(
        config=model.config,
        metrics=metrics,
        result=describe_run(metrics),
        origin=None if recipe.weights == "none" else model.method.encoder.spec.origin,
        recipe=recipe.shareable().to_yaml(),
    )

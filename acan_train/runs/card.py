"""The README that travels with a model."""

from pathlib import Path

from acan_data.system import markdown
from acan_train.models.model import Model
from acan_train.recipes.recipe import Recipe
from acan_train.runs.metrics import Metrics


def model_card(model: Model, recipe: Recipe, metrics: Metrics) -> str:
    template = markdown.templates(Path(__file__).parent).get_template("card.md")
    return template.render(
        config=model.config,
        metrics=metrics,
        result=metrics.describe(),
        origin=None if recipe.weights == "none" else model.method.encoder.spec.origin,
        recipe=recipe.shareable().to_yaml(),
    )

"""A task's splits as a run reads them: each with the colour statistics that the recipe gives it."""

from dataclasses import dataclass

from acan_data.store.dataset import Split
from acan_data.store.manifest import Colour
from acan_train import methods
from acan_train.encoders.normalisation import Levelling
from acan_train.methods import Table, Tables
from acan_train.models.inputs import FeatureReader, Inputs, Reader
from acan_train.recipes.mix import shares_of
from acan_train.recipes.recipe import Recipe
from acan_train.runs.task import Task


def teachers(task: Task, recipe: Recipe) -> list[Split]:
    """The labelled splits that take the source's place in a batch."""
    is_upper_bound = task.sources and methods.registry.load(recipe.method).uses_target_labels
    return [task.whole_target()] if is_upper_bound else task.sources


def labelled_clips(task: Task, recipe: Recipe) -> tuple[str, ...]:
    """By content, every target clip whose label reaches the model."""
    taught = (split for split in teachers(task, recipe) if split.domain == task.target.domain)
    return tuple(sorted({*task.labelled_clips, *(entry.content for split in taught for entry in split.entries)}))


def colour_of(task: Task, recipe: Recipe, domain: str) -> tuple[str, Colour]:
    """The colour statistics that a domain's clips get, and whose they are."""
    if not recipe.normalise_by_domain:
        if task.saved:
            return task.saved.domain, task.saved.colour
        domain = teachers(task, recipe)[0].domain
    return domain, task.dataset.domain(domain).colour


@dataclass(frozen=True)
class Reading:
    task: Task
    recipe: Recipe
    reader: Reader

    def training(self, split: Split) -> Inputs:
        return self.reader.training(split, self._levelling(split))

    def scoring(self, split: Split) -> Inputs:
        return self.reader.scoring(split, self._levelling(split))

    def tables(self) -> Tables:
        labelled = self._table(self.task.labelled) if self.task.labelled else None
        sources = [self._table(split) for split in teachers(self.task, self.recipe)]
        target, mix = self._table(self.task.target).rows, shares_of(self.recipe.target_mix, self.task.classes)
        return Tables(sources, target, labelled, None if mix is None else mix.to(target.device))

    def colour(self, split: Split) -> Colour:
        return colour_of(self.task, self.recipe, split.domain)[1]

    def _levelling(self, split: Split) -> Levelling:
        return self.reader.model.config.levelling_for(self.colour(split))

    def _table(self, split: Split) -> Table:
        assert isinstance(self.reader, FeatureReader), "`recipes.check` refuses any other recipe"
        rows = self.reader.training_table(split, self._levelling(split)).whole().squeeze(2).to(self.reader.model.device)
        return Table(rows, rows.new_tensor(split.labels).long())

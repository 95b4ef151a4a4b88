"""A split that `datasets.load_dataset` gave, perhaps filtered, as clips."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor

from acan_data.errors import AcanError, VideoError
from acan_data.loading.order import Pick
from acan_data.loading.views import ClipShape, drawn, read_resized, training_view
from acan_data.spans import Pace
from acan_data.store.manifest import UNLABELLED


class RowClips:
    def __init__(self, rows: Any, shape: ClipShape, flip: bool, is_labelled: bool) -> None:
        """If it `is_labelled`, rows without a label are left out. Otherwise no label is read."""
        if not hasattr(rows, "select"):
            raise AcanError(
                f"Give one split of `load_dataset`, as with split='train', not a {type(rows).__name__}. "
                "To stream, use `streaming_paired_loader`."
            )
        rows = rows.with_format(None)
        if absent := {"mp4", "json", *["cls"] * is_labelled} - set(rows.column_names):
            raise AcanError(f"The rows lack the column {min(absent)!r}, which a dataset of `acan build` has.")
        labels = list(rows["cls"]) if is_labelled else [UNLABELLED] * len(rows)
        self.positions = [at for at, label in enumerate(labels) if label not in (UNLABELLED, None) or not is_labelled]
        if not self.positions:
            raise AcanError("The source has no labelled rows." if is_labelled else "The target has no rows.")
        self.rows, self.shape, self.flip = rows.select_columns(["mp4", "json"]), shape, flip
        self.labels = [labels[at] for at in self.positions]

    def draw(self, picks: Sequence[Pick], views: int = 1) -> Tensor:
        return drawn(self._random_view, picks, views)

    def _random_view(self, pick: Pick) -> Tensor:
        row = self.rows[self.positions[pick.video]]
        facts, read = row["json"], partial(read_resized, row["mp4"]["bytes"], self.shape.short_side)
        seconds = facts["frames"] / 30 if facts.get("stop") is None else facts["stop"] - facts["start"]
        try:
            return training_view(read, Pace(facts["frames"], seconds), self.shape, pick.rng, self.flip)
        except VideoError as error:
            raise AcanError(f"The clip {facts['name']} {error}.") from None

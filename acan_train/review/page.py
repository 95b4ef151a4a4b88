"""Writing the page: one file, with its script and its clips inside."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jinja2
import torch
from torch import Tensor

from acan_data.store.dataset import Split
from acan_data.store.manifest import Entry
from acan_data.system.parallel import usable_cores
from acan_data.system.progress import progress
from acan_data.system.threads import map_ahead
from acan_train.models.familiarity import UNFAMILIAR
from acan_train.review.order import labelling_order
from acan_train.review.previews import preview

_LONGEST_ITEM = 30
"""In seconds. One label should not cover more than anyone would watch."""


@dataclass(frozen=True)
class Review:
    """What the page says of each clip of a split."""

    split: Split
    guesses: list[str]
    """The names of the columns of `probabilities`: the model's classes or, without a model, groups."""
    probabilities: Tensor
    features: Tensor
    emphasis: Tensor
    classes: list[str] = field(default_factory=list)
    established: list[str] = field(default_factory=list)
    """Those of the classes that no label brought."""
    unfamiliarity: Sequence[float | None] = ()
    given: Mapping[str, str] = field(default_factory=dict)
    """By digest, the labels that the model was trained on."""
    lengths: Mapping[str, float] = field(default_factory=dict)
    """The seconds of each recording, where its clips do not tell."""

    def page(self, title: str) -> str:
        items, entries = self._items(), self.split.entries
        features, beliefs = (
            torch.stack([rows[item].mean(0) for item in items]) for rows in (self.features, self.probabilities)
        )
        is_labelled = torch.tensor([entries[item[0]].content in self.given for item in items])
        order = labelling_order(features, self.emphasis, beliefs if self.classes else 0 * beliefs, is_labelled)
        made = map_ahead(partial(preview, self.split, total=len(items)), (items[at] for at in order), usable_cores())
        previews, names = list(progress("Making previews", "clip", made, total=len(items))), self.split.names
        clips = [
            self._described(items[at], names, beliefs[at]) | {"rate": shown.rate}
            for at, shown in zip(order, previews, strict=True)
        ]
        facts = {"domain": self.split.domain, "clips": clips, "given": self.given}
        facts |= {"classes": self.classes, "established": self.established}
        return rendered(title, facts, [shown.mp4 for shown in previews])

    def _items(self) -> list[list[int]]:
        """Each event's clips. As in `acan predict`, a long one's windows belong together while their class lasts."""
        entries, guesses = self.split.entries, self.probabilities.argmax(1).tolist()
        latest, items = dict[object, list[int]](), list[list[int]]()
        for index in sorted(range(len(entries)), key=lambda index: entries[index].start):
            entry = entries[index]
            motion = (entry.recording, entry.spot.file, entry.spot.track) if entry.spot else index
            item, kind = latest.get(motion), (guesses[index], self.given.get(entry.content))
            is_alike = item and (guesses[item[0]], self.given.get(entries[item[0]].content)) == kind
            if item and is_alike and entry.start - entries[item[0]].start < _LONGEST_ITEM:
                item.append(index)
            else:
                latest[motion] = [index]
                items.append(latest[motion])
        return sorted(items)

    def _described(self, item: list[int], names: list[str], beliefs: Tensor) -> dict[str, Any]:
        first, last = self.split.entries[item[0]], self.split.entries[item[-1]]
        unlike = [self.unfamiliarity[index] or 0 for index in item] if self.unfamiliarity else [0]
        return {
            "parts": [_part(self.split.entries[index], names[index]) for index in item],
            "name": names[item[0]],
            "recording": first.recording,
            "file": first.spot.file if first.spot else "",
            "length": first.spot.file_seconds if first.spot else self.lengths.get(first.recording or ""),
            "start": first.start,
            "stop": last.stop,
            "predicted": self.guesses[int(beliefs.argmax())],
            "confidence": round(float(beliefs.max()), 4) if self.classes else None,
            "unfamiliar": sum(unlike) / len(unlike) > UNFAMILIAR,
        }


def rendered(title: str, facts: Mapping[str, Any], previews: Sequence[bytes]) -> str:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("acan_train.review"), autoescape=True)
    encoded = (base64.b64encode(mp4).decode() for mp4 in previews)
    return environment.get_template("review.html").render(title=title, facts=facts, previews=encoded)


def _part(entry: Entry, name: str) -> dict[str, str]:
    """What a row of the saved labels needs."""
    return {"id": entry.content, "name": name, "firstFrame": entry.spot.first_frame if entry.spot else ""}

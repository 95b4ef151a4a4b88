"""Rectangles in a picture."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from acan_data.errors import AcanError


class Box(NamedTuple):
    """In pixels from the top left corner or, where it says so, in shares of the picture's sides."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, boxes: Iterable["Box"]) -> Self:
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @classmethod
    def typed(cls, given: str | Sequence[float] | None) -> Self | None:
        """The value of `--region`."""
        if given is None:
            return None
        cells = re.split(r"[\s,;]+", given.strip(" ()[]")) if isinstance(given, str) else list(map(str, given))
        if len(cells) == 4 and all(re.fullmatch(r"\d{1,5}(\.0*)?", cell) for cell in cells):
            box = cls(*(int(float(cell)) for cell in cells))
            if box.width > 0 < box.height:
                return box
        raise AcanError(
            f"A region is LEFT,TOP,RIGHT,BOTTOM in pixels from the top left corner, like 0,200,640,480. Not {given!r}."
        )

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def scaled(self, across: float, down: float) -> "Box":
        return Box(self.left * across, self.top * down, self.right * across, self.bottom * down)

    def gap_to(self, other: "Box") -> float:
        return max(self.left - other.right, other.left - self.right, self.top - other.bottom, other.top - self.bottom)

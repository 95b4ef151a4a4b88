"""Plugins by name: the built-in ones, and those that other packages declare as entry points."""

from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Generic, TypeVar

from acan_data.errors import AcanError, unknown

Plugin = TypeVar("Plugin")


@dataclass(frozen=True)
class Registry(Generic[Plugin]):
    kind: str
    built_in: dict[str, str]

    def names(self) -> list[str]:
        return sorted({point.name for point in self._points()})

    def load(self, name: str) -> Plugin:
        points = {point.value: point for point in self._points() if point.name == name}
        if not points:
            raise unknown(self.kind, name, self.names())
        if len(points) > 1:
            raise AcanError(f"Several packages register the {self.kind} {name!r}: {', '.join(points)}.")
        return points.popitem()[1].load()

    def _points(self) -> list[EntryPoint]:
        group = f"acan.{self.kind}s"
        return [*(EntryPoint(name, value, group) for name, value in self.built_in.items()), *entry_points(group=group)]

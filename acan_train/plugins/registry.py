"""Plugins by name: the built-in ones, those that other packages declare as entry points, and local ones."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Generic, TypeVar

from acan_data.errors import AcanError, unknown
from acan_train.plugins import local
from acan_train.plugins.identity import code_digest

Plugin = TypeVar("Plugin")


@dataclass(frozen=True)
class Registry(Generic[Plugin]):
    kind: str
    base: type
    built_in: dict[str, str]

    def names(self) -> list[str]:
        return sorted({point.name for point in self._points()})

    def load(self, name: str) -> Plugin:
        """What follows a slash, as in `timm/resnet50`, is the plugin's own business."""
        plugin = local.load(name) if local.is_local(name) else self._point(name).load()
        if not issubclass(plugin, self.base):
            base = self.base.__name__.removeprefix("Base")
            raise AcanError(f"{plugin.__name__} cannot be the {self.kind}: it is not a subclass of {base}.")
        return plugin

    def version(self, name: str) -> str:
        """Changes when the plugin does. An editable install keeps its version number, so its code is digested too."""
        if local.is_local(name):
            return f"code {code_digest(local.load(name))}"
        point = self._point(name)
        plugin = point.load()
        if point.dist is None:
            return f"built in, revision {getattr(plugin, 'revision', 1)}"
        return f"{point.dist.name} {point.dist.version}, code {code_digest(plugin)}"

    def _point(self, name: str) -> EntryPoint:
        points = {point.value: point for point in self._points() if point.name == name.partition("/")[0]}
        if not points:
            raise unknown(self.kind, name, self.names())
        if len(points) > 1:
            raise AcanError(f"Several packages register the {self.kind} {name!r}: {', '.join(points)}.")
        return points.popitem()[1]

    def _points(self) -> list[EntryPoint]:
        group = f"acan.{self.kind}s"
        return [*(EntryPoint(name, value, group) for name, value in self.built_in.items()), *_installed(group)]


@cache
def _installed(group: str) -> list[EntryPoint]:
    """Read once, because that opens a file of every installed package."""
    return list(entry_points(group=group))

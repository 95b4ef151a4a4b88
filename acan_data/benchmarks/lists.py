"""The three formats of official split files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple, Protocol

from acan_data.system.download import Download


class Listed(NamedTuple):
    split: str
    folder: str
    """The class, as the raw dataset calls it."""
    name: str


class ListFormat(Protocol):
    def files(self, folders: Sequence[str]) -> dict[str, Download]:
        """The names of the files that list these classes, each with the download that holds it."""

    def parse(self, file: str, lines: list[list[str]]) -> Iterator[Listed]: ...


@dataclass(frozen=True)
class TaggedLists:
    """HMDB51: a file for each class, of `name tag` lines."""

    archive: Download
    suffix = "_test_split1.txt"

    def files(self, folders: Sequence[str]) -> dict[str, Download]:
        return {folder + self.suffix: self.archive for folder in folders}

    def parse(self, file: str, lines: list[list[str]]) -> Iterator[Listed]:
        splits = {"1": "train", "2": "test"}  # Clips tagged 0 are in neither.
        return (
            Listed(splits[line[-1]], file.removesuffix(self.suffix), line[0]) for line in lines if line[-1] in splits
        )


@dataclass(frozen=True)
class PathLists:
    """UCF101 and ARID: a file for each split, with `class/name` among the columns."""

    splits: Mapping[str, tuple[str, Download]]
    """File name to the split that it lists and the download that holds it."""

    def files(self, folders: Sequence[str]) -> dict[str, Download]:
        return {file: download for file, (_, download) in self.splits.items()}

    def parse(self, file: str, lines: list[list[str]]) -> Iterator[Listed]:
        paths = (PurePosixPath(max(line, key=lambda cell: "/" in cell)) for line in lines)
        return (Listed(self.splits[file][0], path.parent.name, path.name) for path in paths)

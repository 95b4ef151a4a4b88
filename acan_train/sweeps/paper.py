"""The tables of the ACAN paper, and those of its figures that are known."""

from typing import NamedTuple


class Table(NamedTuple):
    recipes: list[str]
    directions: list[str]


def _table(directions: list[str], *rows: str) -> Table:
    """The two bounds frame every table, because gains and gaps are measured against them."""
    return Table([f"paper/{row}" for row in ("source-only", *rows, "target-only")], directions)


_ABLATED = ["ucf:hmdb", "hmdb:arid"]
TABLES = {
    "III": _table(
        ["ucf:hmdb", "hmdb:ucf"],
        *("ta3n", "tcon-our-reading"),
        *("source-only-i3d", "sava-our-reading", "acan-i3d", "target-only-i3d"),
        "acan",
    ),
    "IV": _table(["hmdb:arid", "arid:hmdb"], "ta3n", "dann", "mk-mmd", "mcd", "coral", "acan"),
    "V": _table(_ABLATED, "source-only-correlation", "dann", "dann-correlation"),
    "VI": _table(_ABLATED, "acan-no-correlation-domain", "acan-no-video-domain", "pcd-only", "acan"),
    "VII": _table(_ABLATED, "acan-base", "acan-l2-norm", "acan"),
}

# Top-1 in percent. A star marks a figure worked out from differences that the paper's prose states.
_FIGURES = {
    ("ucf-hmdb-full", "ucf", "hmdb"): {
        "source-only": "78.6*",
        "acan-base": "84.2*",
        "acan": "85.8",
        "target-only": "96.0*",
    },
    ("ucf-hmdb-full", "hmdb", "ucf"): {"source-only-i3d": "88.8*", "acan-i3d": "93.8", "target-only-i3d": "96.8*"},
    ("hmdb-arid", "hmdb", "arid"): {"source-only": "48.2*", "acan-base": "52.6*", "acan": "58.0"},
    ("hmdb-arid", "arid", "hmdb"): {"source-only": "37.9*", "acan": "46.4"},
}


def figures(benchmark: str, source: str, target: str) -> dict[str, str]:
    return {f"paper/{row}": figure for row, figure in _FIGURES.get((benchmark, source, target), {}).items()}

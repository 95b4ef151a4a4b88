"""Where a build works, and how its result takes the place of an earlier dataset."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from acan_data.errors import AcanError, listing
from acan_data.files import checksum, exclusive
from acan_data.manifest import CARD, MANIFEST, read_manifest


@contextmanager
def workspace(out: Path) -> Iterator[Path]:
    """A hidden folder beside `out`, for one build at a time. It outlives a failure, for the next attempt."""
    out = out.resolve()
    _check_replaceable(out)
    work = out.with_name(f".{out.name}.building")
    with exclusive(work / "lock", f"Another build is writing {out}."):
        if (work / "earlier").exists() and not out.exists():
            (work / "earlier").rename(out)  # Killed between the two renames of `install`.
        for leftover in ("earlier", "staged"):
            shutil.rmtree(work / leftover, ignore_errors=True)
        yield work
        shutil.rmtree(work, ignore_errors=True)


def install(staged: Path, out: Path) -> None:
    out = out.resolve()
    _check_replaceable(out)
    if out.exists():
        out.rename(staged.with_name("earlier"))
    staged.rename(out)


def _check_replaceable(out: Path) -> None:
    if out.is_file():
        raise AcanError(f"{out} is a file. Choose a folder for the dataset.")
    ours: list[str] = []
    if (out / MANIFEST).exists():
        manifest = read_manifest(out / MANIFEST)
        ours = manifest.all_files
        if (out / CARD).exists() and checksum(out / CARD) != manifest.card_sha256:
            raise AcanError(f"{out / CARD} was edited, and a new build would replace it. Move it away first.")
    present = (path for path in out.rglob("*") if not path.is_dir() and path.name != ".DS_Store")
    if theirs := sorted(path for path in present if path.relative_to(out).as_posix() not in ours):
        heading = f"{out} holds files that are not part of a built dataset. Move them, or choose another folder:"
        raise AcanError(listing(heading, theirs[:10]))

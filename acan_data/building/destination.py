"""Where a build works, and how its result takes the place of an earlier dataset."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from acan_data.errors import AcanError
from acan_data.store.manifest import CARD, MANIFEST, read_manifest
from acan_data.system.files import checksum, exclusive
from acan_data.system.ownership import entries_under, refuse_to_replace, require_writable

_MARK = ".acan-workspace"


@contextmanager
def workspace(out: Path) -> Iterator[Path]:
    """A hidden folder for one build at a time. It outlives a failure, for the next attempt."""
    out = out.resolve()
    require_writable(out)
    work = _workspace_of(out)
    if not (work / _MARK).exists():
        refuse_to_replace(entries_under(work))
    if not (work / "ready").exists():
        check_replaceable(out)
    work.mkdir(parents=True, exist_ok=True)
    (work / _MARK).touch()
    with exclusive(work / "lock", f"Another build is writing {out}."):
        if (work / "ready").exists():
            _move_in(work, out)  # The last build was killed at its very end.
            check_replaceable(out)
        shutil.rmtree(work / "staged", ignore_errors=True)
        yield work
        for folder in work.glob("*/"):
            shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # The mark goes last, so that whatever an interrupt leaves is still known to be ours.
        for path in (*work.glob("[!.]*"), work / _MARK):
            path.unlink()
        work.rmdir()


def install(staged: Path, out: Path) -> None:
    """File by file, since a mount point or the current folder cannot be swapped for another."""
    out = out.resolve()
    check_replaceable(out)
    staged.rename(staged.with_name("ready"))
    _move_in(staged.parent, out)


def check_replaceable(out: Path) -> None:
    ours: set[Path] = set()
    if (out / MANIFEST).exists():
        manifest = read_manifest(out / MANIFEST)
        ours = {out / name for name in manifest.all_files}
        if (out / CARD).exists() and checksum(out / CARD) != manifest.card_sha256:
            raise AcanError(f"{out / CARD} was edited, and a new build would replace it. Move it away first.")
    work = _workspace_of(out.resolve()).name
    children = (child for child in out.glob("*") if child.name != work)
    present = (path for child in children for path in entries_under(child) if path.name != ".DS_Store")
    theirs = (path for path in present if path not in ours or path.is_symlink())
    refuse_to_replace(theirs, "A dataset needs a folder of its own: move them, or choose another.")


def _workspace_of(out: Path) -> Path:
    """Beside the dataset, unless that is another disk or not ours to write to."""
    inside = os.path.ismount(out) or (out.exists() and not os.access(out.parent, os.W_OK))
    return (out if inside else out.parent) / f".{out.name}.building"


def _move_in(work: Path, out: Path) -> None:
    """The manifest leaves first and comes last, so half a dataset never opens. Any step can be run again."""
    ready, earlier = work / "ready", work / "earlier.json"
    if (ready / MANIFEST).exists():
        if (out / MANIFEST).exists():
            check_replaceable(out)
            shutil.move(out / MANIFEST, earlier)
        if earlier.exists():
            _delete(out, set(read_manifest(earlier).all_files) - {MANIFEST})
            earlier.unlink()
        for name in read_manifest(ready / MANIFEST).all_files:
            if (ready / name).exists():
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(ready / name, out / name)
    shutil.rmtree(ready)


def _delete(root: Path, names: set[str]) -> None:
    for name in names:
        (root / name).unlink(missing_ok=True)
        for folder in Path(name).parents[:-1]:
            with suppress(OSError):  # It is not empty.
                (root / folder).rmdir()

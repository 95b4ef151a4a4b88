"""Fetching a pinned file: resumed where it was cut, and checked before it gets its name."""

import hashlib
import logging
import os
import shutil
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import httpx2
from huggingface_hub import hf_hub_download
from tqdm.utils import CallbackIOWrapper

from acan_data.errors import AcanError, is_full_disk, listing
from acan_data.system.files import checksum, exclusive
from acan_data.system.progress import progress

log = logging.getLogger(__name__)

MIRROR_VARIABLE = "ACAN_MIRROR"
_HUB = "hf://datasets/"


class Unreachable(AcanError):
    """No address gave the right file."""


@dataclass(frozen=True)
class Download:
    urls: tuple[str, ...]
    algorithm: str
    """A name that hashlib knows, or "git" for a git blob id."""
    digest: str
    substitutes: tuple["Download", ...] = ()
    """Other files that together hold what is needed of this one."""

    @property
    def name(self) -> str:
        return self.urls[0].rpartition("/")[2]

    def matches(self, path: Path) -> bool:
        if self.algorithm == "git":
            return hashlib.sha1(b"blob %d\0" % path.stat().st_size + path.read_bytes()).hexdigest() == self.digest
        return checksum(path, self.algorithm) == self.digest

    def fetch(self, folder: Path) -> Path:
        path = folder / self.name
        with exclusive(folder / f".{self.name}.lock", f"Another process is downloading {path}.", patience=600):
            if not os.path.lexists(path):
                self._fetch_from_any(path)
            elif not (path.is_file() and self.matches(path)):
                raise AcanError(f"{path} exists, but has the wrong checksum. Move it away to download it again.")
        return path

    def fetch_or_substitute(self, folder: Path) -> list[Path]:
        try:
            return [self.fetch(folder)]
        except Unreachable as error:
            if not self.substitutes:
                raise
            log.warning("%s\nTrying another source.", error)
            return [substitute.fetch(folder) for substitute in self.substitutes]

    def _fetch_from_any(self, path: Path) -> None:
        mirror, problems = os.environ.get(MIRROR_VARIABLE), []
        for url in [f"{mirror.rstrip('/')}/{self.name}"] if mirror else self.urls:
            # One for each address, so that an error page from one cannot spoil what another has sent.
            partial = path.with_name(f".{path.name}.{hashlib.sha256(url.encode()).hexdigest()[:8]}.partial")
            try:
                (_from_the_hub if url.startswith(_HUB) else _continue_download)(url, partial)
            except (OSError, HTTPException, httpx2.HTTPError) as error:
                if is_full_disk(error):
                    raise
                problems.append(f"{url}: {error}")
                continue
            if self.matches(partial):
                partial.replace(path)
                return
            partial.unlink()
            problems.append(f"{url}: what arrived has the wrong checksum")
        raise Unreachable(listing(f"Could not download {self.name}. Running again resumes it.", problems))


def _from_the_hub(url: str, partial: Path) -> None:
    """Its client honours the user's token, proxy and endpoint."""
    owner, repository, name = url.removeprefix(_HUB).split("/", 2)
    folder = partial.with_suffix(".hub")
    Path(hf_hub_download(f"{owner}/{repository}", name, repo_type="dataset", local_dir=folder)).replace(partial)
    shutil.rmtree(folder)


def _continue_download(url: str, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    try:
        response = urlopen(Request(url, headers={"Range": f"bytes={have}-"} if have else {}), timeout=60)
    except HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # It is all here already.
        raise
    have = have if response.status == HTTPStatus.PARTIAL_CONTENT else 0
    total = None if response.length is None else have + response.length
    with (
        response,
        partial.open("ab" if have else "wb") as file,
        progress(url.rpartition("/")[2], "B", total=total, initial=have, unit_scale=True) as bar,
    ):
        shutil.copyfileobj(response, CallbackIOWrapper(bar.update, file, "write"))
    if total is not None and partial.stat().st_size < total:
        raise ConnectionError("the connection was cut")

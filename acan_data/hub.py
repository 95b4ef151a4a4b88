"""The Hugging Face Hub: pinned downloads, and uploads that touch only our own files."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import httpx2
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, snapshot_download
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalTokenNotFoundError

from acan_data.errors import AcanError

_REFERENCE = re.compile(r"(?P<id>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>[\w./-]+))?")


class Snapshot(NamedTuple):
    folder: Path
    repo_id: str
    revision: str


def is_reference(name: str | Path) -> bool:
    """`owner/name` or `owner/name@revision`, where no such local path exists."""
    return isinstance(name, str) and bool(_REFERENCE.fullmatch(name)) and not Path(name).exists()


def download(reference: str, repo_type: str, patterns: list[str]) -> Snapshot:
    repo_id, _, revision = reference.partition("@")
    with _explained(f"{reference} is not a local folder, and cannot be fetched as a Hub {repo_type}"):
        folder = Path(
            snapshot_download(repo_id, repo_type=repo_type, revision=revision or None, allow_patterns=patterns)
        )
    return Snapshot(folder, repo_id, folder.name)


@dataclass(frozen=True)
class Destination:
    repo_id: str
    repo_type: str
    public: bool
    marker: str
    """The file that shows a repository to be one of ours."""
    files_listed_by: Callable[[Path], Iterable[str]]
    """From the marker, the files that the earlier upload wrote. Raises AcanError if it is not ours."""

    def check(self, names: Iterable[str]) -> set[str]:
        """Create the repository, and refuse now whatever an upload would refuse. Returns our files in it."""
        api = HfApi()
        with _explained(f"Cannot write to the Hub {self.repo_type} {self.repo_id}"):
            if not re.fullmatch(r"[^/@]+/[^/@]+", self.repo_id):
                raise AcanError(f"A Hub id is owner/name, not {self.repo_id!r}.")
            api.whoami()
            api.create_repo(self.repo_id, repo_type=self.repo_type, private=not self.public, exist_ok=True)
            api.auth_check(self.repo_id, repo_type=self.repo_type, write=True)
            if not (self.public or api.repo_info(self.repo_id, repo_type=self.repo_type).private):
                raise AcanError(f"{self.repo_id} exists and is public. Pass --public to upload there all the same.")
            present, ours = set(api.list_repo_files(self.repo_id, repo_type=self.repo_type)), set()
            if self.marker in present:
                marker = api.hf_hub_download(self.repo_id, self.marker, repo_type=self.repo_type)
                ours = present & set(self.files_listed_by(Path(marker)))
        if theirs := sorted((present - ours) & set(names)):
            raise AcanError(f"{self.repo_id} holds {theirs[0]}, which acan did not write and would overwrite.")
        return ours

    def upload(self, files: Mapping[str, Path]) -> str:
        """One commit, which also deletes what our earlier upload wrote and this one lacks. Returns its revision."""
        stale = self.check(files) - set(files)
        with _explained(f"The upload to {self.repo_id} failed"):
            operations: list[CommitOperationAdd | CommitOperationDelete] = [
                *(CommitOperationAdd(name, path) for name, path in files.items()),
                *(CommitOperationDelete(name) for name in sorted(stale)),
            ]
            api = HfApi()
            message = f"Upload the {self.repo_type} with acan"
            commit = api.create_commit(self.repo_id, operations, commit_message=message, repo_type=self.repo_type)
            if self.public:
                api.update_repo_settings(self.repo_id, repo_type=self.repo_type, private=False)
        return commit.oid


@contextmanager
def _explained(what_failed: str) -> Iterator[None]:
    try:
        yield
    except LocalTokenNotFoundError:
        raise AcanError(f"{what_failed}: there is no token. Run `hf auth login`, or set HF_TOKEN.") from None
    except (HfHubHTTPError, HFValidationError, httpx2.HTTPError, OSError) as error:
        raise AcanError(f"{what_failed}: {error}") from None

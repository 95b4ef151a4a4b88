"""The Hugging Face Hub: pinned downloads, and uploads that touch only our own files."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, snapshot_download
from huggingface_hub.errors import HfHubHTTPError, LocalTokenNotFoundError

from acan_data.errors import AcanError, explained

FILES_A_COMMIT = 90  # The Hub advises fewer than 100.
_REFERENCE = re.compile(r"(?P<id>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>[\w./-]+))?")


class Snapshot(NamedTuple):
    folder: Path
    repo_id: str
    revision: str


def is_reference(name: object) -> bool:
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
        """Lands whole or not at all, and deletes what only our earlier upload had. Returns the revision."""
        stale = self.check(files) - set(files)
        with _explained(f"The upload to {self.repo_id} failed"):
            operations: list[CommitOperationAdd | CommitOperationDelete] = [
                *(CommitOperationAdd(name, path) for name, path in files.items()),
                *(CommitOperationDelete(name) for name in sorted(stale)),
            ]
            api = HfApi()
            message = f"Upload the {self.repo_type} with acan"
            commit = partial(api.create_commit, self.repo_id, commit_message=message, repo_type=self.repo_type)
            if len(operations) <= FILES_A_COMMIT:
                revision = commit(operations).oid
            else:
                revision = self._merge_in_parts(api, commit, operations)
            if self.public:
                api.update_repo_settings(self.repo_id, repo_type=self.repo_type, private=False)
        return revision

    def _merge_in_parts(self, api: HfApi, commit: Callable[..., CommitInfo], operations: list[Any]) -> str:
        """The commits gather in a pull request, so the main branch changes only when it is merged."""
        parts = (operations[start : start + FILES_A_COMMIT] for start in range(0, len(operations), FILES_A_COMMIT))
        for part in parts:  # The client leaves out unchanged files, and opens no request for a part that has no other.
            if (request := commit(part, create_pr=True)).pr_num is not None:
                break
        else:
            return request.oid
        try:
            for part in parts:
                commit(part, revision=request.pr_revision)
            api.merge_pull_request(self.repo_id, request.pr_num, repo_type=self.repo_type)
        except BaseException:
            with suppress(HfHubHTTPError, httpx2.HTTPError):
                api.change_discussion_status(self.repo_id, request.pr_num, "closed", repo_type=self.repo_type)
            raise
        return str(api.repo_info(self.repo_id, repo_type=self.repo_type).sha)


@contextmanager
def _explained(what_failed: str) -> Iterator[None]:
    try:
        yield
    except LocalTokenNotFoundError:
        raise AcanError(f"{what_failed}: there is no token. Run `hf auth login`, or set HF_TOKEN.") from None
    # The client reports a rejected card as a ValueError, and wraps a failed transfer in a RuntimeError.
    except (HfHubHTTPError, httpx2.HTTPError, OSError, ValueError, RuntimeError) as error:
        cause = f" {error.__cause__}" if isinstance(error, RuntimeError) and error.__cause__ else ""
        raise AcanError(f"{what_failed}: {explained(error)}{cause}") from None

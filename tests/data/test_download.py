import hashlib
import random
import subprocess
from dataclasses import replace

import pytest
from support.commands import acan, refusal
from support.reference import SHARED, needs_shared
from support.servers import Repo

from acan_data import AcanError
from acan_data.benchmarks.catalogue import PUBLIC_FILES, UCF_LISTS
from acan_data.benchmarks.collect import _checked
from acan_data.benchmarks.definitions import BENCHMARKS
from acan_data.system.download import Download

CONTENT = random.Random(0).randbytes(300_000)


@pytest.fixture
def download(mirror, monkeypatch):
    monkeypatch.delenv("ACAN_MIRROR")
    mirror.files["videos.rar"] = CONTENT
    return Download(
        (f"{mirror.url}/dead/videos.rar", f"{mirror.url}/videos.rar"), "md5", hashlib.md5(CONTENT).hexdigest()
    )


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_cut_download_resumes(download, mirror, tmp_path, honours_ranges):
    mirror.cut_at, mirror.honours_ranges = 100_000, honours_ranges
    with pytest.raises(AcanError, match="cut"):
        download.fetch(tmp_path)
    assert not (tmp_path / "videos.rar").exists()
    mirror.cut_at = None
    assert download.fetch(tmp_path).read_bytes() == CONTENT
    assert mirror.ranges[-1] == "bytes=100000-"
    mirror.files.clear()
    assert download.fetch(tmp_path).read_bytes() == CONTENT


def test_a_wrong_file_is_never_kept_and_the_users_own_is_never_replaced(download, mirror, tmp_path):
    mirror.files["videos.rar"] = b"<html>moved</html>"
    with pytest.raises(AcanError, match="wrong checksum"):
        download.fetch(tmp_path)
    assert not [path for path in tmp_path.iterdir() if path.suffix != ".lock"]
    (tmp_path / "videos.rar").write_text("mine")
    with pytest.raises(AcanError, match="Move it away"):
        download.fetch(tmp_path)


def test_a_file_on_the_hub_comes_through_its_client(hub, tmp_path, monkeypatch):
    monkeypatch.delenv("ACAN_MIRROR")
    hub.repos["dataset", "owner/raw"] = repo = Repo(private=True)
    repo.commit({"videos.rar": CONTENT})
    download = Download(("hf://datasets/owner/raw/videos.rar",), "md5", hashlib.md5(CONTENT).hexdigest())
    assert download.fetch(tmp_path).read_bytes() == CONTENT
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".lock"] == ["videos.rar"]


def test_a_git_blob_id_is_gits(tmp_path):
    (tmp_path / "file").write_bytes(CONTENT)
    blob = subprocess.check_output(["git", "hash-object", tmp_path / "file"], text=True).strip()
    assert Download(("file",), "git", blob).matches(tmp_path / "file")


@needs_shared
def test_arid_gets_its_lists_and_advice_on_its_videos(mirror, tmp_path):
    mirror.files = {path.name: path.read_bytes() for path in SHARED.glob("lists/*/*") if "arid" in path.name.lower()}
    assert "xuyu0010.github.io/arid.html" in acan("download", "arid", "--out", tmp_path)
    assert len(list(tmp_path.glob("*.txt"))) == 4


def test_an_unknown_or_unreachable_dataset_is_explained(mirror, tmp_path):
    assert "hmdb51" in refusal("download", "hmdb", "--out", tmp_path)
    assert "404" in refusal("download", "hmdb51", "--out", tmp_path)


def test_one_failing_file_holds_up_no_other_and_substitutes_stand_in(mirror, tmp_path, monkeypatch):
    mirror.files = {"list.txt": CONTENT, "videos.zip": CONTENT}
    lists, videos, dead = (
        Download((name,), "md5", hashlib.md5(CONTENT).hexdigest()) for name in (*mirror.files, "dead")
    )
    monkeypatch.setitem(PUBLIC_FILES, "ucf101", (dead, replace(dead, substitutes=(lists,)), videos))
    assert "Could not download dead" in refusal("download", "ucf101", "--out", tmp_path)
    assert {path.name for path in tmp_path.glob("[!.]*")} == set(mirror.files)


@needs_shared
def test_ucfs_lists_are_read_in_the_columns_of_their_second_source_too(tmp_path):
    for name in (substitute.name for substitute in UCF_LISTS.substitutes):
        paths = [line.split()[0] for line in (SHARED / "lists/ucfTrainTestlist" / name).read_text().splitlines()]
        (tmp_path / name).write_text("\n".join(f"{number}\t0\t{path}" for number, path in enumerate(paths)))
    assert len(_checked("ucf", BENCHMARKS["ucf-hmdb-full"].sides["ucf"], [tmp_path], tmp_path)) == 1438 + 571

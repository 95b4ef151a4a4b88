import contextlib
import itertools
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import webdataset
from support.commands import BIN, acan, refusal, spawn
from support.videos import contents, copy_tree, decode_all, write_video

import acan_data
from acan_data import AcanError, open_dataset
from acan_data.building import shards

LOAD_WITHOUT_US = """
import sys, datasets
for streaming in (False, True):
    rows = datasets.load_dataset(sys.argv[1], "night", split="test", streaming=streaming, cache_dir=sys.argv[2])
    names = rows.features["cls"].names
    assert all(row["mp4"]["bytes"][4:8] == b"ftyp" for row in rows)
    print(sorted((row["json"]["name"], names[row["cls"]]) for row in rows))
assert not any(name.startswith(("acan", "torchcodec")) for name in sys.modules)
"""


def test_load_dataset_needs_nothing_of_ours_and_sees_a_rebuild(toy_videos, tmp_path):
    swapped = {"rise": "fall", "fall": "rise"}
    for attempt, rename in enumerate([{}, swapped]):
        videos = copy_tree(
            toy_videos, tmp_path / str(attempt), lambda p, rename=rename: (*p[:2], rename.get(p[2], p[2]), p[3])
        )
        acan("build", "custom", videos, "--out", tmp_path / "data")
        expected = str(sorted((path.name, path.parent.name) for path in videos.glob("night/test/*/*")))
        printed = spawn(sys.executable, "-c", LOAD_WITHOUT_US, tmp_path / "data", tmp_path / "cache")
        assert printed.splitlines() == [expected, expected]


def test_the_same_videos_give_the_same_bytes_from_anywhere(toy_videos, toy_data, tmp_path):
    rows = [f"{path},{','.join(path.parts[-4:-1])}" for path in sorted(toy_videos.glob("*/*/*/*"), reverse=True)]
    (tmp_path / "videos.csv").write_text("\n".join(["path,domain,split,label", *rows]))
    acan("build", "custom", tmp_path / "videos.csv", "--out", tmp_path / "data")
    assert contents(tmp_path / "data") == contents(toy_data)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "videos.csv"]


def test_the_index_agrees_with_webdataset_over_several_shards(toy_videos, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_CLIPS", 5)
    acan("build", "custom", toy_videos, "--out", tmp_path / "data")
    split = open_dataset(tmp_path / "data").split("day", "train")
    files = sorted(map(str, (tmp_path / "data/day/train").glob("*.tar")))
    samples = list(webdataset.WebDataset(files, shardshuffle=False))
    assert (len(files), len(samples)) == (4, 16)
    assert [(sample["mp4"], int(sample["cls"])) for sample in samples] == [
        (split.read(index), entry.label) for index, entry in enumerate(split.entries)
    ]


def test_colour_statistics_are_the_training_splits(toy_videos, toy_data):
    for name, domain in open_dataset(toy_data).manifest.domains.items():
        pixels = (
            np.concatenate([decode_all(path) for path in toy_videos.glob(f"{name}/train/*/*")]).reshape(-1, 3) / 255
        )
        assert domain.colour.mean == pytest.approx(pixels.mean(0), rel=0.01)
        assert domain.colour.std == pytest.approx(pixels.std(0), rel=0.02)


def test_a_failed_build_names_every_bad_video_and_spares_the_earlier_dataset(toy_videos, tmp_path):
    videos = copy_tree(toy_videos, tmp_path / "videos")
    acan("build", "custom", videos, "--out", tmp_path / "data")
    before = contents(tmp_path / "data")
    for name in ("day/train/rise/empty.mp4", "night/test/fall/text.avi"):
        (videos / name).write_text(name[:-4] * ("text" in name))
    message = refusal("build", "custom", videos, "--out", tmp_path / "data")
    assert "empty.mp4" in message
    assert "text.avi" in message
    assert contents(tmp_path / "data") == before


def test_a_killed_build_leaves_nothing_finished_and_the_next_one_succeeds(toy_videos, toy_data, tmp_path):
    command = [BIN / "acan", "build", "custom", toy_videos, "--out", tmp_path / "data"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not any(tmp_path.glob(".data.building/clips/*.json")) and process.poll() is None:
            time.sleep(0.005)
        os.kill(process.pid, signal.SIGKILL)
    with pytest.raises(AcanError):
        open_dataset(tmp_path / "data")
    acan(*command[1:])
    assert contents(tmp_path / "data") == contents(toy_data)


def test_an_interrupt_at_any_point_of_the_clean_up_leaves_the_next_build_free(toy_videos, tmp_path, monkeypatch):
    videos, out, remove = {"day": sorted(toy_videos.glob("day/test/fall/*"))}, tmp_path / "data", os.unlink
    expected = acan_data.build(videos, out).manifest
    for spared in itertools.count():
        allowed = iter(range(spared))

        def unlink(path, allowed=allowed, **options):
            if "partial" not in str(path) and next(allowed, None) is None:
                raise KeyboardInterrupt
            remove(path, **options)

        with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            patch.setattr(os, "unlink", unlink)
            acan_data.build(videos, out)
            break
        assert acan_data.build(videos, out).manifest == expected
        assert list(tmp_path.iterdir()) == [out]
    assert spared > 6


def test_a_folder_with_other_files_is_not_replaced(toy_videos, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/thesis.tex").write_text("mine")
    assert "thesis.tex" in refusal("build", "custom", toy_videos, "--out", tmp_path / "data")
    assert (tmp_path / "data/thesis.tex").read_text() == "mine"


@pytest.mark.parametrize(
    ("video", "cause"),
    [("clip.mp4", "not laid out"), ("day/trian/jump/clip.mp4", "not laid out"), ("a[b]/train/c/d.mp4", "a[b]")],
)
def test_a_wrong_layout_is_explained(tmp_path, video, cause):
    write_video(tmp_path / "videos" / video)
    assert cause in refusal("build", "custom", tmp_path / "videos", "--out", tmp_path / "data")


def test_a_later_format_is_refused(toy_data, tmp_path):
    manifest = (toy_data / "manifest.json").read_text().replace('"format_version": 1', '"format_version": 99')
    (tmp_path / "manifest.json").write_text(manifest)
    with pytest.raises(AcanError, match="Upgrade"):
        open_dataset(tmp_path)


def test_a_script_without_a_main_guard_builds_and_logs_no_bars(toy_videos, tmp_path):
    script = "import sys\nfrom acan_train.cli import main\nprint('ran')\nmain(sys.argv[1:])\n"
    (tmp_path / "script.py").write_text(script)
    command = sys.executable, tmp_path / "script.py", "build", "custom", toy_videos, "--out", tmp_path / "data"
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (done.stdout.count("ran"), done.stderr) == (1, "")

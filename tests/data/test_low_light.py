import shutil
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import acan, refusal
from support.videos import contents, copy_tree

from acan_data import open_dataset
from acan_data.records import Record
from acan_data.sources.custom import custom_collection
from acan_data.sources.low_light import Camera, assign_sides, low_light_collection


@pytest.mark.parametrize("level", [128, 255])
def test_darkening_scales_linear_light_and_adds_shot_and_read_noise(level):
    camera, frame = Camera(read_noise=3), np.full((200, 200, 3), level, np.uint8)
    electrons = (camera.darken(frame, 0.05, np.random.default_rng(0)) / 255) ** 2.2 * camera.full_well
    expected = (level / 255) ** 2.2 * 0.05 * camera.full_well
    assert electrons.mean() == pytest.approx(expected, rel=0.01)
    assert electrons.var() == pytest.approx(expected + 3**2, rel=0.05)


clips = st.tuples(st.integers(0, 12), st.sampled_from(["train", "train", "test"]), st.sampled_from("abc"))


@given(st.lists(clips, max_size=40))
def test_no_recording_is_on_two_sides_and_every_test_clip_goes_dark(listed):
    records = [Record(Path(), f"film{film}_{n}", "any", split, label) for n, (film, split, label) in enumerate(listed)]
    placed, sides = list(assign_sides(records, r"(.*)_")), defaultdict(set)
    for record in placed:
        sides[record.name.split("_")[0]].add((record.domain, record.split))
    assert all(len(places) == 1 for places in sides.values())
    assert {r.name for r in placed if (r.domain, r.split) == ("dark", "test")} == {
        r.name for r in records if r.split == "test"
    }
    assert set(placed) == set(assign_sides(records[::-1], r"(.*)_"))


def test_each_class_is_shared_out_evenly():
    records = [Record(Path(), str(number), "any", "train", "ab"[number % 2]) for number in range(60)]
    counts = Counter((record.domain, record.split, record.class_name) for record in assign_sides(records, None))
    assert counts == {
        (d, s, c): n for d in ("lit", "dark") for s, n in (("train", 10), ("validation", 5)) for c in "ab"
    }


def test_a_build_is_dark_repeatable_and_says_what_it_is(toy_videos, tmp_path):
    videos = copy_tree(toy_videos, tmp_path / "videos", lambda parts: parts if parts[0] == "day" else None)
    for name in ("first", "second"):
        acan("build", "low-light", videos, "--out", tmp_path / name)
    dataset = open_dataset(tmp_path / "first")
    assert dataset.domain("dark").colour.mean[1] < dataset.domain("lit").colour.mean[1] / 3
    assert len(dataset.split("dark", "test")) == 8
    assert "Real footage, synthetic shift" in (tmp_path / "first/README.md").read_text()
    assert contents(tmp_path / "first") == contents(tmp_path / "second")
    assert "one domain" in refusal("build", "low-light", toy_videos, "--out", tmp_path / "third")
    assert "--recording" in refusal("build", "low-light", videos, "--recording", "(x)", "--out", tmp_path / "third")
    assert "pieces of one may lie on both sides" in (tmp_path / "first/README.md").read_text()


def test_a_test_clips_copy_is_found_before_noise_hides_it(toy_videos, tmp_path):
    videos = copy_tree(toy_videos, tmp_path / "videos", lambda parts: parts if parts[0] == "day" else None)
    shutil.copy(min(videos.glob("day/test/rise/*")), videos / "day/train/rise/copy.mp4")
    assert "are the same video" in refusal("build", "low-light", videos, "--out", tmp_path / "data")
    official = replace(custom_collection(videos), official_splits=True)
    names = {record.name for record in low_light_collection(official, None, Camera(), tmp_path / "scratch").records}
    assert {record.name for record in official.records} - names == {"copy.mp4"}

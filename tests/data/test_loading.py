import shutil
from itertools import islice, pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.commands import acan
from support.videos import copy_tree, write_video

from acan_data import AcanError, PairedBatch, paired_loader
from acan_data.loading.order import ClassBalanced, Shuffled
from acan_data.loading.views import ClipShape, scoring_views
from acan_data.spans import Pace


def batches(data, count, **options):
    return list(islice(paired_loader(data, "day", "night", **{"frames": 4, "size": 32, **options}), count))


def same(first, second):
    return all(torch.equal(a, b) for x, y in zip(first, second, strict=True) for a, b in zip(x, y, strict=True))


def test_a_batch_holds_uint8_clips_and_no_target_labels(toy_data):
    (batch,) = batches(toy_data, 1, batch_size=6)
    assert batch.source.shape == batch.target.shape == (6, 3, 4, 32, 32)
    assert batch.source.dtype == batch.target.dtype == torch.uint8
    assert batch.target.float().mean() < batch.source.float().mean() / 4
    assert [field for field in PairedBatch._fields if "label" in field] == ["source_labels"]


def test_a_batch_depends_only_on_the_seed_and_the_step(toy_data):
    plain = batches(toy_data, 5)
    assert same(plain, batches(toy_data, 5, workers=2))
    assert same(plain[3:], batches(toy_data, 9, start=3, steps=2))
    assert not same(plain, batches(toy_data, 5, seed=1))
    halves = [batches(toy_data, 5, rank=rank, world_size=2) for rank in (0, 1)]
    assert same(plain, [[torch.cat(pair) for pair in zip(*step, strict=True)] for step in zip(*halves, strict=True)])


def test_labels_and_frames_belong_to_their_clips(tmp_path):
    for label, channel in enumerate("abc"):
        frames = np.zeros((40, 32, 48, 3), np.uint8)
        frames[..., label] = np.arange(40, 240, 5)[:, None, None]
        write_video(tmp_path / f"videos/day/train/{channel}/clip.mp4", frames, options={"qp": "1"})
    write_video(tmp_path / "videos/night/train/only.mp4")
    acan("build", "custom", tmp_path / "videos", "--out", tmp_path / "data")
    for batch in batches(tmp_path / "data", 3):
        brightness = batch.source.float().mean((3, 4))
        assert torch.equal(brightness.sum(2).argmax(1), batch.source_labels)
        assert (brightness.amax(1).diff() - 10).abs().max() < 3.5  # Stride 2, at 5 levels a frame.


def test_an_unlabelled_domain_cannot_be_the_source(toy_videos, tmp_path):
    videos = copy_tree(toy_videos, tmp_path / "videos", lambda p: (*p[:2], p[3]) if p[0] == "day" else p)
    acan("build", "custom", videos, "--out", tmp_path / "data")
    with pytest.raises(AcanError, match="no labels"):
        batches(tmp_path / "data", 1)


@given(st.integers(1, 50), st.integers(0, 2**32), st.integers(0, 5))
def test_every_pass_visits_every_video_once(count, seed, epoch):
    order = Shuffled(count, (seed,))
    assert sorted(order[epoch * count + place] for place in range(count)) == list(range(count))


@given(st.integers(1, 100), st.integers(1, 20), st.integers(1, 5), st.floats(0, 1, exclude_max=True))
def test_a_short_video_lowers_the_stride_then_repeats_its_end(length, frames, stride, where):
    positions = ClipShape(frames, 8, stride).positions(Pace(length, length / 25), where)
    assert len(positions) == frames
    assert 0 <= positions[0] <= positions[-1] < length
    if length < frames:
        assert positions == [*range(length), *[length - 1] * (frames - length)]
    else:
        widest = max(step for step in range(1, stride + 1) if (frames - 1) * step < length)
        assert all(later - earlier == widest for earlier, later in pairwise(positions))


@given(st.lists(st.integers(0, 4), min_size=1, max_size=30), st.integers(0, 1000))
def test_balanced_sampling_draws_classes_equally_and_each_of_their_videos_in_turn(labels, seed):
    order, classes = ClassBalanced(labels, (seed,)), set(labels)
    drawn = [order[position] for position in range(len(classes) * len(labels))]
    for label in classes:
        members = [index for index, other in enumerate(labels) if other == label]
        of_class = [index for index in drawn if labels[index] == label]
        assert len(of_class) == len(labels)
        assert sorted(of_class[: len(members)]) == members


def test_a_balanced_batch_holds_every_class(toy_data):
    assert all(
        sorted(b.source_labels.tolist()) == [0, 1, 2, 3] for b in batches(toy_data, 6, batch_size=4, balanced=True)
    )


def test_the_cache_gives_the_same_batches_without_the_shards_and_mends_itself(toy_data, tmp_path):
    data, cache = shutil.copytree(toy_data, tmp_path / "data"), tmp_path / "cache"
    plain = batches(data, 4)
    assert same(plain, batches(data, 4, cache=cache))
    min(cache.rglob("*.rgb")).write_bytes(b"cut")
    assert same(plain, batches(data, 4, cache=cache, workers=2))
    for shard in data.rglob("*.tar"):
        shard.unlink()
    assert same(plain, batches(data, 4, cache=cache))


def test_the_cache_is_tied_to_the_data_and_the_size(toy_videos, toy_data, tmp_path):
    swapped = copy_tree(toy_videos, tmp_path / "videos", lambda p: ({"day": "night", "night": "day"}[p[0]], *p[1:]))
    acan("build", "custom", swapped, "--out", tmp_path / "data")
    for data, size in ((toy_data, 32), (tmp_path / "data", 32), (toy_data, 20)):
        assert same(batches(data, 2, size=size), batches(data, 2, size=size, cache=tmp_path / "cache"))


def test_the_cache_checks_for_room_first(toy_data, tmp_path):
    with pytest.raises(AcanError, match=r"needs [\d.]+ GB"):
        batches(toy_data, 1, size=1_000_000, cache=tmp_path)
    assert not list(tmp_path.rglob("*.rgb"))


def test_scoring_decodes_a_video_once_for_all_its_clips():
    reads = []

    def read(positions):
        reads.append(positions)
        return torch.tensor(positions, dtype=torch.uint8).view(-1, 1, 1, 1).expand(-1, 9, 12, 3)

    views = scoring_views(read, Pace(16, 16 / 30), ClipShape(frames=4, size=8), count=5)
    assert views[:, 0, :, 0, 0].tolist() == [[start, start + 2, start + 4, start + 6] for start in (1, 3, 5, 7, 9)]
    assert reads == [list(range(1, 16, 2))]


@given(st.sampled_from([2, 5, 10, 15, 25, 30, 50, 60, 120, 240]), st.floats(0, 1, exclude_max=True))
def test_a_stride_covers_the_same_time_at_any_rate(rate, where):
    positions = ClipShape(16, 8, 2).positions(Pace(10 * rate, 10), where)
    assert (positions[-1] - positions[0]) / rate == pytest.approx(1.2 if rate == 25 else 1, abs=1 / rate)
    counted = ClipShape(4, 8, 2, stride_by_time=False).positions(Pace(10 * rate, 10), where)
    assert counted[-1] - counted[0] == 6

import shutil
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import acan
from support.videos import write_video

from acan_data import AcanError, streaming_paired_loader
from acan_data.building import shards
from acan_data.loading.streaming import portions


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 20), st.integers(0, 9))
def test_readers_share_each_epoch_evenly_without_repeats_and_none_starves(sizes, readers, epoch):
    parts = [portions(sizes, reader, readers, epoch, 0) for reader in range(readers)]
    taken = [[(shard, clip) for shard, clips in part for clip in clips] for part in parts]
    everything = [(shard, clip) for shard, size in enumerate(sizes) for clip in range(size)]
    assert sorted(clip for part in taken for clip in part) == everything
    assert max(map(len, taken)) - min(map(len, taken)) <= 1
    assert any(portions(sizes, 0, readers, epoch + later, 0) for later in range(readers))


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    """12 source clips in two shards and 2 target clips in one. A clip's brightness tells its number."""
    folder = tmp_path_factory.mktemp("numbered")
    for number in range(14):
        place = f"day/train/{number % 3}" if number < 12 else "night/train"
        write_video(folder / "videos" / place / f"{number}.mp4", np.full((4, 32, 32, 3), 16 * number + 16, np.uint8))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "SHARD_CLIPS", 7)
        acan("build", "custom", folder / "videos", "--out", folder / "data")
    return folder / "data"


def numbers(clips):
    return (clips.float().mean((1, 2, 3, 4)) / 16 - 1).round().int().tolist()


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_six_readers_on_two_shards_see_every_clip_once(numbered):
    seen = []
    for rank in (0, 1):
        options = {"batch_size": 4, "frames": 2, "size": 16, "workers": 3, "rank": rank, "world_size": 2}
        for batch in islice(streaming_paired_loader(numbered, "day", "night", **options), 3):
            assert batch.source_labels.tolist() == [number % 3 for number in numbers(batch.source)]
            assert set(numbers(batch.target)) <= {12, 13}
            seen += numbers(batch.source)
    assert sorted(seen) == list(range(12))


def test_a_cut_shard_is_named(numbered, tmp_path):
    shard = shutil.copytree(numbered, tmp_path / "data") / "day/train/shard-00001.tar"
    shard.write_bytes(shard.read_bytes()[:9000])
    with pytest.raises(AcanError, match=r"day/train/shard-00001\.tar"):
        list(islice(streaming_paired_loader(tmp_path / "data", "day", "night", frames=2, size=16), 3))

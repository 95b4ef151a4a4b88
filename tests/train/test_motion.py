"""V-JEPA 2's choice and pooling of patches, and levelling a clip's light."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from acan_data.loading.views import ClipShape
from acan_data.spans import Pace
from acan_train import encoders
from acan_train.encoders.motion import most_moving, motion_map
from acan_train.encoders.normalisation import levelled

PATCH = (2, 16, 16)


def moving_square():
    clips = 0.05 * torch.randn(1, 3, 4, 64, 64, generator=torch.Generator().manual_seed(0))
    for time in range(4):
        clips[:, :, time, 18:30, 8 * time : 8 * time + 12] += 1
    return clips


def test_the_patches_that_move_are_kept_and_a_still_clip_is_covered_evenly():
    assert set((most_moving(motion_map(moving_square(), PATCH), 4) // 4 % 4).flatten().tolist()) == {1}
    kept = most_moving(motion_map(torch.ones(1, 3, 16, 64, 64), PATCH), 40)[0]
    assert set((kept // 16).bincount().tolist()) <= {4, 5, 6}
    assert len((kept % 16).unique()) == 16


@torch.no_grad()
def test_pooling_keeps_direction_and_tells_still_pictures_apart():
    torch.manual_seed(0)
    encoder, clips = encoders.create("vjepa2", "none", layer=1), moving_square()
    clips[:, 0, 2:] *= -1  # The square changes colour on its way.
    forwards, backwards = encoder(torch.cat([clips, clips.flip(2)])).pooled[:, 1024:]
    assert torch.cosine_similarity(forwards, backwards, dim=0) < -0.3
    still = encoder(torch.randn(2, 3, 1, 32, 48).expand(-1, -1, 4, -1, -1))
    assert still.tap.shape == (2, 1024, 2, 2, 3)
    assert (still.pooled[0] - still.pooled[1]).abs().mean() > 0.1


def test_a_dim_clip_is_levelled_to_its_bright_self_and_a_colour_stays_one():
    clips = 255 * torch.rand(1, 3, 2, 32, 32)
    torch.testing.assert_close(levelled(clips / 20), levelled(clips), atol=0.1, rtol=0)
    red, green, _ = levelled(clips * torch.tensor([1, 0.1, 0.1]).view(3, 1, 1, 1)).mean((0, 2, 3, 4))
    assert red > 1.5 * green
    assert levelled(torch.zeros_like(clips)).isfinite().all()


@given(st.integers(1, 500), st.integers(1, 16), st.integers(1, 3), st.floats(0, 1, exclude_max=True))
def test_a_whole_video_is_spanned_in_order_by_any_number_of_clips(length, frames, parts, where):
    positions = ClipShape(frames, 32, "whole", parts).positions(Pace(length, length / 7), where)
    assert len(positions) == frames * parts
    assert positions == sorted(positions)
    assert (positions[0], positions[-1]) == pytest.approx((0, length - 1), abs=length / (frames * parts) + 1)
    assert positions[-1] < length

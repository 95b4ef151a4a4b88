"""Methods that take gradient steps on the default's features: the cells of the tap, and the start from ridge."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import acan_train
from acan_train.features.backbones import Backbones
from acan_train.features.cells import in_cells
from acan_train.runs.folder import RunFolder

DEFAULT = {"recipe": "default", "encoder": "small", "weights": "none", "precision": "fp32", "log_with": "none"}
ADAPTING = ["acan", "cdan", "coral", "dann", "dsan", "infomax", "mcc", "mcd", "mk-mmd"]


@pytest.fixture
def train(toy_data, tmp_path):
    return lambda name, **settings: acan_train.train(toy_data, "day", "night", tmp_path / name, **DEFAULT | settings)


def probabilities(model, videos):
    return torch.tensor(
        [list(each.probabilities.values()) for each in model.predict(sorted(videos.glob("night/test/*/*")))]
    )


@given(st.integers(0, 99), st.sampled_from([(1, 1, 1), (2, 3, 3), (8, 12, 12)]), st.sampled_from([(1, 8), (16, 64)]))
def test_each_cell_is_a_mean_of_the_tokens_that_were_encoded(seed, grid, shape):
    torch.manual_seed(seed)
    is_encoded = (torch.rand(2, 1, *grid) < 0.3).flatten(2).index_fill(2, torch.tensor(0), True).unflatten(2, grid)
    cells = in_cells((1 + torch.rand(2, 5, *grid)) * is_encoded, torch.randn(2, 3, shape[0], shape[1], shape[1]))
    assert cells.shape == (2, 16, 5)
    assert cells.min() > 0.999
    assert cells.max() < 2.001


def test_cells_are_split_at_the_motion_wherever_that_is():
    clips, tap = torch.zeros(1, 3, 16, 128, 128), torch.arange(8.0).expand(1, 2, 8, 8, 8) + 1
    clips[:, :, ::2, :32, 96:] = 1  # In the last two columns of the tap, which hold 7 and 8.
    assert in_cells(tap, clips)[0, :, 0].tolist() == pytest.approx([7, 8] * 8, abs=0.05)


@pytest.mark.parametrize("method", ["source-only", "mcd"])
def test_before_its_steps_a_head_predicts_as_ridge_does_and_is_adapted_alike(train, toy_videos, method):
    ridge, still = (
        train("ridge").model,
        train("still", method=method, max_steps=1, optimizer={"learning_rate": 1e-12}).model,
    )
    for first, second in ((ridge, still), (ridge.unadapted(), still.unadapted())):
        torch.testing.assert_close(
            probabilities(first, toy_videos), probabilities(second, toy_videos), atol=0.1, rtol=0
        )


def test_acan_after_ridge_encodes_nothing_again_and_adapts_again_to_the_same(
    train, toy_data, toy_videos, tmp_path, monkeypatch
):
    train("ridge")
    monkeypatch.setattr(Backbones, "encode", None)
    run = train("acan", method="acan", max_steps=5)
    again = acan_train.adapt(run, toy_data, "night", tmp_path / "again")
    assert run.metrics.adapt == again.metrics.adapt == ["self-training"]
    assert run.seconds > 0
    torch.testing.assert_close(probabilities(run.model, toy_videos), probabilities(again.model, toy_videos))


@pytest.mark.parametrize("method", ADAPTING)
@pytest.mark.parametrize("recipe", ["default", "demo"])
def test_each_methods_own_terms_move_the_weights_under_a_shift(train, recipe, method):
    """In every step, and also where each domain has its own BatchNorm statistics, as under `demo`."""
    weights = ["video_domain_weight", "correlation_domain_weight", "pcd_weight"] if method == "acan" else ["weight"]
    quick = {
        "recipe": recipe,
        "method": method,
        "max_steps": 3,
        "batch_size": 8,
        "size": 32,
        "adapt": [],
        "test_clips": 1,
    }
    off, *others = (
        train(str(on), method_options=dict.fromkeys(weights, 0) | dict.fromkeys([on] * bool(on), 1), **quick)
        for on in (None, *weights)
    )
    for run in others:
        before, after = (each.model.method.encoder.state_dict() for each in (off, run))
        assert not all(before[key].equal(after[key]) for key in before)
        assert all(row["loss"] != row["classification"] for row in RunFolder(run.path).read_log()[1:])

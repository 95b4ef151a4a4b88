"""A researcher's own loop and network: the loader on `load_dataset`'s rows, and `evaluate` on a plain module."""

import runpy

import datasets
import pytest
import torch
from support.reference import ROOT
from torch import nn

import acan_train
from acan_data import AcanError, paired_loader

SMALL = {"batch_size": 4, "frames": 4, "size": 16, "steps": 3}


@pytest.fixture(scope="module")
def rows(toy_data):
    return [datasets.load_dataset(str(toy_data), domain, split="train") for domain in ("day", "night")]


def test_two_splits_give_the_batches_of_the_dataset_itself(toy_data, rows):
    torch.testing.assert_close(*(list(paired_loader(*data, **SMALL)) for data in (rows, (toy_data, "day", "night"))))


def test_filtered_rows_are_all_that_is_drawn_and_the_target_needs_no_labels(rows):
    source, target = rows[0].filter(lambda row: row["cls"] == 2), rows[1].select([0]).remove_columns("cls")
    for batch in paired_loader(source.with_format("torch"), target, stride="whole", **SMALL):
        assert batch.source_labels.tolist() == [2] * 4
        assert batch.target.shape == (4, 3, 4, 16, 16)


def test_a_random_transform_of_several_views_does_not_depend_on_workers_or_ranks(rows):
    def batches(**more):
        noisy = {"transform": lambda clip: clip / 255 + torch.rand(()), "views": (1, 2)}
        return list(paired_loader(*rows, **noisy, **SMALL, **more))

    state, plain = torch.get_rng_state(), batches()
    assert torch.get_rng_state().equal(state)
    assert (plain[0].source.shape, plain[0].target.shape) == ((4, 3, 4, 16, 16), (2, 4, 3, 4, 16, 16))
    assert not plain[0].target[0].equal(plain[0].target[1])
    torch.testing.assert_close(batches(workers=2), plain)
    torch.testing.assert_close(batches(rank=1, world_size=2)[1].target, plain[1].target[:, 2:])


def test_what_is_not_one_stored_split_is_refused(toy_data, rows):
    whole, streamed = (datasets.load_dataset(str(toy_data), "day", streaming=flag) for flag in (False, True))
    for source in (whole, streamed["train"]):
        with pytest.raises(AcanError, match="one split"):
            paired_loader(source, rows[1])
    with pytest.raises(AcanError, match="no labelled rows"):
        paired_loader(rows[0].select([]), rows[1])


def test_a_plain_module_is_scored_as_our_own_model_is_and_keeps_its_mode(toy_data, toy_run):
    model = acan_train.load_model(toy_run)
    network, shape = nn.Sequential(model).train(), model.config.shape
    own = {"frames": shape.frames, "size": shape.size, "test_clips": model.config.test_clips}
    scores = acan_train.evaluate(network, toy_data, "night", **own)
    assert all(module.training for module in network.modules())
    assert scores == acan_train.evaluate(toy_run, toy_data, "night")


def test_a_module_with_other_classes_is_refused(toy_data):
    with pytest.raises(AcanError, match=r"\(B, 4\) logits"):
        acan_train.evaluate(nn.Flatten(), toy_data, "night", frames=2, size=16)


def test_the_example_trains_acans_parts_in_a_loop_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(ROOT / "examples/own_loop.py"))["scores"].top1 >= 50  # Chance is 25.

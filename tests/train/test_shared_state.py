"""No call changes another's answer, or anything of its caller's."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from support.commands import same_weights, spawn
from support.videos import decode_all

import acan_train
from acan_data import open_dataset
from acan_train import encoders, load_model
from acan_train.learning.batchnorm import statistics_of
from acan_train.methods.source_only import SourceOnly

RIDGE = {"recipe": "default", "encoder": "small", "weights": "none", "precision": "fp32", "log_with": "none"}
QUICK = {"recipe": "demo", "max_steps": 2, "batch_size": 4, "size": 32, "test_clips": 1, "workers": 0}
IN_THE_CALLERS_LOOP = f"""
import random, sys, numpy, torch, acan_train
from accelerate import Accelerator

def state():
    cudnn, generators = torch.backends.cudnn, (torch.get_rng_state(), numpy.random.get_state()[1])
    flags = cudnn.benchmark, cudnn.deterministic, cudnn.allow_tf32, torch.is_grad_enabled(), torch.get_num_threads()
    return [each.tolist() for each in generators], random.getstate(), flags

def everything(out, **settings):
    before = state()
    run = acan_train.train(sys.argv[1], "day", "night", out, **{QUICK} | settings)
    acan_train.evaluate(acan_train.adapt(run, sys.argv[1], "day", out + "-later"), sys.argv[1], "day")
    acan_train.load_model(out)
    assert state() == before

everything("first")
own = Accelerator(gradient_accumulation_steps=8, mixed_precision="bf16")
own.sync_gradients = False
with torch.no_grad(), own.autocast():
    everything("second")
everything("third", precision="bf16")
assert (own.gradient_accumulation_steps, own.mixed_precision, own.sync_gradients) == (8, "bf16", False)
"""


@pytest.fixture
def busy_threads():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        yield pool
    sys.setswitchinterval(before)


@pytest.mark.parametrize("settings", [QUICK, RIDGE], ids=["pixels", "features"])
def test_threads_that_share_a_model_each_get_their_own_answer(toy_data, toy_videos, tmp_path, busy_threads, settings):
    model = acan_train.train(toy_data, "day", "night", tmp_path, **settings).model
    videos = sorted(toy_videos.glob("night/test/*/*"))

    def answer(video):
        return model.embed(video).tolist(), model.predict(video)

    together = list(busy_threads.map(answer, videos * 6))
    assert together == list(map(answer, videos)) * 6


@pytest.mark.parametrize("name", ["torchvision/s3d", "timm/dla34"])
def test_threads_that_share_an_encoder_each_get_their_own_tap(busy_threads, name):
    encoder, clips = encoders.create(name, "none").eval().requires_grad_(False), torch.randn(8, 1, 3, 6, 32, 32)
    torch.testing.assert_close(list(busy_threads.map(encoder, clips)), list(map(encoder, clips)), rtol=0, atol=0)


def test_a_method_that_changes_its_outputs_predicts_through_them(toy_data, toy_videos, tmp_path):
    class Stubborn(SourceOnly):
        def outputs(self, clips):
            outputs = super().outputs(clips)
            return outputs._replace(logits=outputs.logits + 100 * torch.eye(4)[3])

    model = acan_train.train(toy_data, "day", "night", tmp_path, **QUICK, method=Stubborn).model
    assert model.predict(min(toy_videos.glob("night/test/*/*"))).probabilities["shrink"] == 1


def test_a_call_neither_changes_nor_heeds_its_callers_state(toy_data, tmp_path):
    spawn(sys.executable, "-c", IN_THE_CALLERS_LOOP, toy_data, cwd=tmp_path)
    assert same_weights(tmp_path / "first", tmp_path / "second")


def test_a_callers_autocast_reaches_neither_an_answer_nor_the_stored_features(toy_data, toy_videos, tmp_path):
    run, video = acan_train.train(toy_data, "day", "night", tmp_path, **RIDGE), min(toy_videos.glob("day/test/*/*"))
    with torch.autocast("cpu", torch.bfloat16):
        under_autocast = run.model.predict(video)
    run.model.inputs.cache = tmp_path / "other"
    assert run.model.predict(video) == under_autocast


def test_adapting_with_labels_keeps_the_sources_statistics(toy_run, toy_data, tmp_path):
    split = open_dataset(toy_data).split("night", "train")
    rows = "".join(f"{entry.name},{split.classes[entry.label]}\n" for entry in split.entries[:4])
    (labels := tmp_path / "labels.csv").write_text("name,label\n" + rows)
    settings = {"labels": labels, "max_steps": 20, "batch_size": 4, "optimizer": {"learning_rate": 1e-12}, "workers": 0}
    later, earlier = acan_train.adapt(toy_run, toy_data, "night", tmp_path / "run", **settings), load_model(toy_run)
    for models in ((later.model, earlier), (later.model.unadapted(), earlier.unadapted())):
        torch.testing.assert_close(*(statistics_of(model.method) for model in models))


def test_numpy_and_pandas_values_work_as_plain_ones(toy_data, toy_videos, tmp_path):
    mix = {"fall": 2, "grow": 1, "rise": 1, "shrink": 1}
    plain = acan_train.train(toy_data, "day", "night", tmp_path / "plain", **QUICK, target_mix=mix, seed=3)
    odd = QUICK | {"max_steps": np.int64(2), "target_mix": pd.Series(mix), "seed": np.uint8(3)}
    assert same_weights(
        plain.path, acan_train.train(toy_data, np.array(["day"]), "night", tmp_path / "odd", **odd).path
    )
    videos = sorted(toy_videos.glob("night/test/*/*"))[:2]
    assert plain.model.predict(pd.Series(videos)) == plain.model.predict(videos)
    frames, times = decode_all(videos[0]), (np.datetime64("2026-03-01T22:00"), pd.Timestamp("2026-03-01 22:00"))
    expected = plain.model.predict(frames, fps=25, window=0.25, start_time="2026-03-01 22:00")
    for fps, time in zip((np.float32(25), np.int16(25), np.array(25), pd.Series([25]).iloc[0]), times * 2, strict=True):
        assert plain.model.predict(frames, fps=fps, window=np.float32(0.25), start_time=time) == expected
        assert list(plain.model.watch(frames, fps=fps)) == list(plain.model.watch(frames, fps=25))


@pytest.mark.parametrize("in_the_callers_autocast", [False, True])
def test_steps_in_bf16_use_the_newest_weights(toy_data, tmp_path, in_the_callers_autocast):
    """Autocast keeps its copies of the weights until the outermost one ends."""
    seen = []

    class Watching(SourceOnly):
        def loss(self, batch, context):
            layer = self.classifier.linear
            probe = torch.ones(1, layer.in_features, device=layer.weight.device)
            seen.append(layer(probe).equal(torch.nn.functional.linear(probe, layer.weight + 0, layer.bias + 0)))
            return super().loss(batch, context)

    with torch.autocast("cpu", enabled=in_the_callers_autocast):
        acan_train.train(
            toy_data, "day", "night", tmp_path, **QUICK | {"max_steps": 4}, method=Watching, precision="bf16"
        )
    assert seen == [True] * 4

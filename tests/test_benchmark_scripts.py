"""Each benchmark at a tiny size. They must run and report; no test judges a time."""

import re
import sys
from contextlib import chdir
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch
from huggingface_hub import constants
from support.commands import acan
from support.videos import pictures, write_video

import acan_train

TINY = {"recipe": "default", "encoder": "small", "weights": "none", "beside": []}


def set_all(monkeypatch, module, **values):
    for name, value in values.items():
        monkeypatch.setattr(module, name, value)


@pytest.fixture
def tiny_recipe(monkeypatch, tmp_path):
    (recipe := tmp_path / "tiny.yaml").write_text("{extends: default, encoder: small, weights: none, beside: []}")
    monkeypatch.setenv("RECIPE", str(recipe))


@pytest.fixture(scope="module")
def frozen_run(toy_data, tmp_path_factory):
    return acan_train.train(toy_data, "day", "night", tmp_path_factory.mktemp("frozen") / "run", **TINY, workers=0)


def test_build(capsys, toy_videos):
    import benchmark_build

    benchmark_build.main(2)
    benchmark_build.against_decoding(toy_videos / "day/test")
    assert re.search(r"20 clips: .*\nratio: time \d.*\n8 videos: .* times their decoding", capsys.readouterr().out)


def test_step(monkeypatch, capsys):
    import benchmark_step

    set_all(monkeypatch, benchmark_step, SHAPE=(3, 4, 32, 32), POSITIONS=8, CLIPS=2, REPEATS=1)
    monkeypatch.setattr(benchmark_step, "alone", lambda function, *args, **kwargs: function(*args, **kwargs))
    benchmark_step.compare_with_plain()
    assert capsys.readouterr().out.count("x plain") == 3


def test_stream(monkeypatch, capsys):
    import benchmark_stream

    paper = benchmark_stream.PAPER | {"encoder": "small", "size": 32, "frames": 4, "workers": 0, "test_clips": 1}
    set_all(
        monkeypatch,
        benchmark_stream,
        DEFAULT=TINY,
        PAPER=paper,
        PEER={"crop_size": 32, "num_hidden_layers": 1, "pred_num_hidden_layers": 1},
    )
    benchmark_stream.main(2, 2, 4)
    assert capsys.readouterr().out.count("clips/s") == 9


def test_loader(monkeypatch, capsys, toy_videos, toy_data):
    import benchmark_loader

    set_all(monkeypatch, benchmark_loader, BATCH=1, STEPS=1)
    benchmark_loader.main(toy_videos, toy_data)
    assert len(re.findall(r"(decord|ours|cached) +\d", capsys.readouterr().out)) == 6


def test_working_ahead(capsys, toy_videos):
    import benchmark_working_ahead

    benchmark_working_ahead.main(toy_videos / "day/test", next(toy_videos.glob("day/test/*/*")))
    assert capsys.readouterr().out.count("CPU-s in the caller") == 8


def test_memory(capsys, toy_data):
    import benchmark_memory

    benchmark_memory.main(str(toy_data), "8")
    assert capsys.readouterr().out.count("the first reading") == 5


def test_long_video(capsys, toy_run, tmp_path):
    import benchmark_long_video

    benchmark_long_video.main(write_video(tmp_path / "clip.mp4", pictures(60)), 0.1, [str(toy_run)])
    assert capsys.readouterr().out.count(" GB") == 4


def test_scale(capsys, frozen_run, toy_videos):
    import benchmark_scale

    benchmark_scale.main(frozen_run.path, next(toy_videos.glob("night/test/*/*")), "30")
    assert re.match(r"30 windows: adapt .* GB; predict .* GB", capsys.readouterr().out)


def test_onnx(capsys, frozen_run):
    import benchmark_onnx

    benchmark_onnx.main(str(frozen_run.path), "night", "3", "auto")
    assert re.search(r"auto: .* of 3 right, 3 as acan", capsys.readouterr().out)


def test_encoding(frozen_run, toy_videos, tmp_path):
    """Its comparison needs the published weights, so test_pretrained.py runs that."""
    import benchmark_encoding

    frozen_run.model.inputs.cache = tmp_path
    seconds, share = benchmark_encoding.ours(frozen_run.model, sorted(toy_videos.glob("day/test/*/*")))
    assert seconds > 0 < share < 1


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    """Synthetic clips, laid out as the public datasets are."""
    folder, seeds = tmp_path_factory.mktemp("raw"), iter(range(10**6))
    actions = "jump", "run", "sit", "stand", "walk"
    names = ["hmdb51/jump/0.mp4", *(f"arid/train/{action}/{n}.mp4" for action in actions for n in range(5))]
    names += [f"jhmdb/{action}/{n}_{action}_f_.mp4" for action in (*actions, "golf", "wave") for n in range(6)]
    names += ["weizmann/pjump/0.mp4", "weizmann/bend/0.mp4"]
    names += [f"arid/validate/{n}.mp4" for n in range(5)]
    names += [f"{root}/{kind}{n}.mp4" for root in ("hockey", "surveillance") for kind in ("fi", "no") for n in range(3)]
    names += [
        f"ixmas/{actor}_01_{action}_cam{camera}_frames.mp4"
        for actor in ("a", "z")
        for action in ("walk", "sit-down", "get-up")
        for camera in (1, 3)
    ]
    both = {"Basketball": "hmdb51/shoot_ball", "PullUps": "jhmdb/pullup", "WalkingWithDog": "hmdb51/walk"}
    (folder / "hmdb51-splits").mkdir()
    for ucf, place in both.items():
        own = [f"{n}_{(action := place.partition('/')[2])}_f_.mp4" for n in range(3)]
        names += [*(f"ucf101/{ucf}/v_{ucf}_g0{n}_c01.mp4" for n in (7, 8, 9)), *(f"{place}/{name}" for name in own)]
        (folder / f"hmdb51-splits/{action}_test_split1.txt").write_text("{} 2\n{} 1\n{} 1\n".format(*own))
    for name in names:
        write_video(folder / name, pictures(8, seed=next(seeds)))
    (folder / "arid/mapping_table_23.txt").write_text("\n".join(f"{n} {name}" for n, name in enumerate(actions)))
    (folder / "arid/validate.txt").write_text("\n".join(f"{n} {n} {n}.mp4" for n in range(5)))
    return folder


@pytest.fixture(scope="module")
def bed(raw, tmp_path_factory):
    import build_test_bed

    build_test_bed.main(raw, folder := tmp_path_factory.mktemp("bed"))
    return folder


@pytest.mark.parametrize("part", ["real", "labels", "rare", "new-class", "trust", "unfamiliar"])
def test_adaptation(monkeypatch, capsys, bed, tiny_recipe, part):
    import benchmark_adaptation

    monkeypatch.setattr(sys, "argv", ["", str(bed)])
    tasks = benchmark_adaptation.tasks
    set_all(monkeypatch, benchmark_adaptation, DRAWS=2, GOOD=20, tasks=lambda _: tasks([("jhmdb", "arid", ())]))
    with torch.no_grad():
        benchmark_adaptation.PARTS[part]()
    assert len(re.findall(r"\d\.\d", capsys.readouterr().out)) >= 8


def test_peer(monkeypatch, capsys, bed, tiny_recipe):
    """test_pretrained.py runs the real script. Here its features are the clip's last bytes."""
    import benchmark_peer

    def features(videos):
        return torch.tensor([list(video[-2560:].ljust(2560)) for video in videos]).float()

    monkeypatch.setattr(sys, "argv", ["", str(bed)])
    tasks = [("jhmdb", "arid", ()), ("ixmas-1", "arid", ("sit", "walk"))]
    set_all(monkeypatch, benchmark_peer, DRAWS=2, REAL=tasks, peer=lambda: SimpleNamespace(features=features))
    benchmark_peer.main(bed)
    assert re.search(r"(?s)arid → ixmas-1.*Mean.*paired by task: [+-]\d", capsys.readouterr().out)


def test_commands(monkeypatch, capsys, toy_videos, tiny_recipe):
    import benchmark_commands

    def in_this_process(program, arguments, folder, environment):
        """Each process would take seconds to start."""
        with chdir(folder), patch.object(constants, "HF_ASSETS_CACHE", environment["HF_ASSETS_CACHE"]):
            acan(*arguments) if program == "acan" and "onnx" not in arguments else None

    set_all(monkeypatch, benchmark_commands, run=in_this_process, SEEDS=1)
    benchmark_commands.main(toy_videos / "day/train", 16)
    assert re.search(r"(?s)^\n16 clips.* s  model.watch.* s  acan export", capsys.readouterr().out)


def test_events(monkeypatch, capsys, raw, tmp_path):
    import benchmark_events

    set_all(monkeypatch, benchmark_events, EVENTS=5, REST=2, CLIPS_A_CLASS=1, EMPTY_SCENES={(64, 48): 2})
    monkeypatch.setattr(acan_train, "train", partial(acan_train.train, **TINY))
    for part in (benchmark_events.motion, benchmark_events.events, benchmark_events.speed):
        part(raw, tmp_path)
    assert re.search("(?s)surveillance: .*unadapted.*default.*times its decoding", capsys.readouterr().out)


def test_outdoors(monkeypatch, capsys, raw, frozen_run, tmp_path):
    import benchmark_outdoors

    set_all(monkeypatch, benchmark_outdoors, NUISANCES=("branch",), REST=1, TILE=(80, 80), CLIP=(64, 48))
    staged = list(benchmark_outdoors.recordings(raw, tmp_path, "development"))
    benchmark_outdoors.detectors(staged, others=())
    benchmark_outdoors.classes(staged, raw, frozen_run.path)
    benchmark_outdoors.limits(raw, [48])
    assert re.search(r"ours: \d of 6 seen.*\nRight of 3", capsys.readouterr().out)


def test_live(capsys, frozen_run, tmp_path):
    import benchmark_live

    benchmark_live.main(frozen_run.path, str(write_video(tmp_path / "a.mp4", pictures(45))))
    assert re.search(r"after its stop\nThe sender's longest wait: \d", capsys.readouterr().out)


def in_this_process(work, jobs, *_):
    return {job: work(job) for job in jobs}


def test_acan(monkeypatch, capsys, bed, tmp_path):
    import benchmark_acan

    monkeypatch.setattr(
        sys, "argv", ["", "small", str(bed), str(tmp_path), "--seeds=1", "--rows", "source-only", "acan"]
    )
    settings = {"small": benchmark_acan.SETTINGS["small"] | {"max_steps": 1}}
    set_all(monkeypatch, benchmark_acan, SETTINGS=settings, results_of=in_this_process)
    monkeypatch.setattr(benchmark_acan, "directions", lambda *_: [("cam1a", "cam3b")])
    benchmark_acan.main()
    assert re.search(r"\| acan \| \d.*pcm_distance", capsys.readouterr().out)


def test_methods(monkeypatch, capsys, bed, tmp_path):
    import benchmark_methods

    monkeypatch.setattr(sys, "argv", ["", str(bed), str(tmp_path), "--seeds=1", "--tasks=ucf", "--rows", "acan"])
    rows = {name: TINY | own | {"max_steps": 1 if own else None} for name, own in benchmark_methods.ROWS.items()}
    set_all(monkeypatch, benchmark_methods, ROWS=rows, results_of=in_this_process)
    benchmark_methods.main()
    assert re.search(r"\| acan \| \d", capsys.readouterr().out)


def test_finished_jobs_are_not_run_again(tmp_path):
    from resumable import results_of

    assert results_of(sum, [(1, 2)], tmp_path / "results", 1) == {(1, 2): 3}
    assert results_of(max, [(1, 2), (3, 4)], tmp_path / "results", 1) == {(1, 2): 3, (3, 4): 4}

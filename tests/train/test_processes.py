"""Real gloo ranks on loopback."""

import os
import socket
import subprocess
import sys
from unittest.mock import patch

import psutil
import pytest
import torch
from support.commands import BIN, ON_A_GPU, acan, spawn, training_flags, wait_for_steps, weights_of
from support.reference import ROOT
from support.videos import copy_tree

from acan_train.contract import STEPPING
from acan_train.runs.folder import RunFolder

RUN, EVERY_METHOD = ROOT / "acan_train/run.py", ROOT / "tests/support/every_method.py"
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}

HAS_ONE_GPU = ON_A_GPU and torch.cuda.device_count() == 1


@pytest.fixture(autouse=True, scope="module")
def on_the_cpu_unless_each_rank_has_a_gpu():
    with patch.dict(os.environ, {"ACCELERATE_USE_CPU": "true", "CUDA_VISIBLE_DEVICES": ""} if HAS_ONE_GPU else {}):
        yield


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def launcher(ranks):
    address = ["--main_process_ip", "127.0.0.1", "--main_process_port", str(free_port())]
    return [BIN / "accelerate", "launch", "--quiet", "--multi_gpu", "--num_processes", str(ranks), *address]


@pytest.fixture(scope="module")
def trained(toy_data, tmp_path_factory):
    one, two = tmp_path_factory.mktemp("one"), tmp_path_factory.mktemp("two")
    spawn(sys.executable, EVERY_METHOD, toy_data, one)
    spawn(*launcher(2), EVERY_METHOD, toy_data, two, env=os.environ | LOOPBACK)
    return one, two


@pytest.mark.parametrize("name", [*STEPPING, "acan-norm", "encode-once", "picky"])
def test_two_ranks_give_the_weights_losses_and_score_of_one_process(trained, name):
    one, two = (RunFolder(folder / name) for folder in trained)
    assert (one.read_record()["processes"], two.read_record()["processes"]) == (1, 2)
    first, second = (
        {key: value for key, value in weights_of(run.path).items() if not key.startswith("familiarity")}
        for run in (one, two)
    )
    torch.testing.assert_close(first, second, rtol=1e-4, atol=2e-6)
    assert two.read_log() == [pytest.approx(row, rel=1e-3, abs=1e-6) for row in one.read_log()]
    assert one.read_metrics().flat() == two.read_metrics().flat()


def test_two_ranks_encode_each_view_once_between_them(trained):
    one, two = ([int(path.read_text()) for path in folder.glob("encoded-*")] for folder in trained)
    assert 2 * 32 < sum(one) == sum(two) <= 2 * 32 + 8  # A random view may happen to be the centre one.


@pytest.mark.parametrize("target_statistics", [True, False])
def test_all_ranks_score_with_the_same_batchnorm_statistics(trained, target_statistics):
    ranks = [torch.load(trained[1] / f"rank-{rank}-{target_statistics}.pt") for rank in (0, 1)]
    torch.testing.assert_close(*ranks, rtol=0, atol=0)


def test_two_launchers_as_two_nodes_count_each_video_once(toy_videos, tmp_path):
    videos = copy_tree(toy_videos, tmp_path / "videos", lambda p: None if p[3] == "night_test_rise_0.mp4" else p)
    acan("build", "custom", videos, "--out", tmp_path / "data")
    shared = [*launcher(2), "--num_machines", "2"]
    nodes = [
        subprocess.Popen(
            [*shared, "--machine_rank", str(node), RUN, *training_flags(tmp_path / "data", tmp_path / "run")],
            env=os.environ | LOOPBACK,
        )
        for node in (0, 1)
    ]
    assert [node.wait() for node in nodes] == [0, 0]
    folder = RunFolder(tmp_path / "run")
    assert folder.read_record()["processes"] == 2
    assert [sum(row) for row in folder.read_metrics().flat()["target_confusion"]] == [2, 2, 1, 2]


def test_processes_that_are_not_connected_are_refused(toy_data, tmp_path):
    environment = os.environ | LOOPBACK | {"ACCELERATE_USE_CPU": "false", "CUDA_VISIBLE_DEVICES": ""}
    torchrun = [BIN / "torchrun", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    command = [*torchrun, RUN, *training_flags(toy_data, tmp_path / "run")]
    assert "not connected" in subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert not (tmp_path / "run").exists()


def test_a_dead_rank_ends_the_run_and_is_named(toy_data, tmp_path):
    command = [*launcher(2), RUN, *training_flags(toy_data, tmp_path, "--max-steps", 5000)]
    with psutil.Popen(command, env=os.environ | LOOPBACK, stderr=subprocess.PIPE, text=True) as process:
        wait_for_steps(process, tmp_path, 2)
        next(child for child in process.children() if child.environ()["RANK"] == "1").kill()
        assert "Lost contact with rank 1" in process.communicate(timeout=60)[1]
    assert process.returncode != 0


@pytest.mark.skipif(not HAS_ONE_GPU, reason="it needs ACAN_TEST_GPU and exactly one GPU")
def test_two_ranks_on_one_gpu_are_refused(toy_data, tmp_path):
    on_the_gpu = os.environ | LOOPBACK | {"ACCELERATE_USE_CPU": "false", "CUDA_VISIBLE_DEVICES": "0"}
    command = [*launcher(2), RUN, *training_flags(toy_data, tmp_path)]
    assert (
        "2 processes were launched on 1 GPU"
        in subprocess.run(command, env=on_the_gpu, capture_output=True, text=True).stderr
    )

import os
import re
import resource
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from support.commands import BIN, acan, refusal, same_weights, spawn, train, training_flags, wait_for_steps
from support.mounts import needs_mounts, with_small_disk
from support.reference import ROOT
from support.videos import contents, copy_tree

from acan_train.runs.folder import RunFolder

LONG = ("--max-steps", 40, "--batch-size", 2, "--checkpoint-every", 1000)


def started(data, out, *more, workers_by="fork"):
    program = (
        f"import multiprocessing as m; m.set_start_method({workers_by!r}); from acan_train.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "train", *training_flags(data, out, *more)]
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    wait_for_steps(process, out, 2)
    return process


@pytest.fixture
def unfinished(toy_data, tmp_path):
    """Cut after the checkpoint at step 3 of 4."""
    run = shutil.copytree(train(toy_data, tmp_path / "whole", "--checkpoint-every", 1), tmp_path / "cut")
    assert [path.name for path in RunFolder(run).checkpoints.files()] == ["step-000000003.pt", "step-000000004.pt"]
    shutil.rmtree(run / "model")
    (run / "metrics.json").unlink()
    (run / "checkpoints/step-000000004.pt").unlink()
    return run


def test_killed_runs_end_bit_identical(toy_data):
    assert "2 of 2 killed runs" in spawn(sys.executable, ROOT / "scripts/benchmarks/kill_and_resume.py", toy_data, 2)


def test_sigterm_to_the_whole_job_saves_and_the_same_command_resumes(toy_data, tmp_path):
    with started(toy_data, tmp_path / "cut", *LONG, "--workers", 2) as process:
        os.killpg(process.pid, signal.SIGTERM)
        step = re.search(r"saved at step (\d+) of 40", process.communicate(timeout=30)[1])[1]
    assert process.returncode == 143
    command = [
        BIN / "acan",
        "train",
        *training_flags(toy_data, tmp_path / "cut", *LONG, "--cache", tmp_path / "c"),
    ]
    assert f"Resuming from step {step} of 40" in subprocess.run(command, capture_output=True, text=True).stderr
    assert same_weights(tmp_path / "cut", train(toy_data, tmp_path / "whole", *LONG))
    assert RunFolder(tmp_path / "cut").read_log() == RunFolder(tmp_path / "whole").read_log()


@pytest.mark.parametrize(("workers_by", "number"), [("spawn", signal.SIGINT), ("forkserver", signal.SIGTERM)])
def test_a_signal_to_the_whole_job_saves_however_its_workers_started(toy_data, tmp_path, workers_by, number):
    with started(toy_data, tmp_path, "--max-steps", 5000, "--workers", 1, workers_by=workers_by) as process:
        os.killpg(process.pid, number)
        errors = process.communicate(timeout=60)[1]
    assert f"saved at step {RunFolder(tmp_path).checkpoints.latest()['step']} of" in errors
    assert (process.returncode, "Traceback" in errors) == (143, False)


@needs_mounts
def test_training_goes_on_when_no_batch_fits_into_shared_memory(toy_data, tmp_path):
    done = with_small_disk(
        "/dev/shm",
        "128k",
        BIN / "acan",
        "train",
        *training_flags(toy_data, tmp_path / "a", "--workers", 1, "--size", 48),
    )
    assert done.returncode == 0, done.stderr
    assert same_weights(tmp_path / "a", train(toy_data, tmp_path / "b", "--size", 48))


def test_a_second_run_on_the_folder_is_refused_and_a_dead_worker_is_named(toy_data, tmp_path):
    flags = ("--max-steps", 5000, "--workers", 1)
    with started(toy_data, tmp_path, *flags) as process:
        message = refusal("train", *training_flags(toy_data, tmp_path, *flags))
        (worker,) = process.children()
        worker.kill()
        errors = process.communicate(timeout=30)[1]
    assert "Another run is writing" in message
    assert re.search(rf"Error: DataLoader worker \(pid\S* {worker.pid}", errors)
    assert "Traceback" not in errors


def test_a_failed_save_keeps_the_last_good_checkpoint(toy_data, unfinished):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))  # Writes fail part way, as on a full disk.
    try:
        message = refusal("train", *training_flags(toy_data, unfinished))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Earlier checkpoints are intact" in message
    assert [path.name for path in (unfinished / "checkpoints").iterdir()] == ["step-000000003.pt"]
    assert same_weights(train(toy_data, unfinished), unfinished.with_name("whole"))


def test_other_settings_other_data_or_a_damaged_checkpoint_are_refused(toy_videos, toy_data, unfinished, tmp_path):
    assert "recipe.seed: was 0, now 5" in refusal("train", *training_flags(toy_data, unfinished, "--seed", 5))
    videos = copy_tree(toy_videos, tmp_path / "videos", lambda parts: None if "_3." in parts[3] else parts)
    acan("build", "custom", videos, "--out", tmp_path / "data")
    assert "dataset_checksum" in refusal("train", *training_flags(tmp_path / "data", unfinished))
    os.truncate(unfinished / "checkpoints/step-000000003.pt", 5000)
    assert "step-000000003.pt is damaged" in refusal("train", *training_flags(toy_data, unfinished))


def test_a_finished_run_is_never_overwritten(toy_data, tmp_path):
    before = contents(train(toy_data, tmp_path))
    assert "top-1" in acan("train", *training_flags(toy_data, tmp_path))
    assert "a finished run" in refusal("train", *training_flags(toy_data, tmp_path, "--max-steps", 9))
    assert contents(tmp_path) == before

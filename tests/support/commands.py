"""Running the `acan` command, in this process or in its own."""

import os
import re
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from typer.main import get_command

from acan_train import load_model
from acan_train.cli import app, main

BIN = Path(sys.executable).parent
COMMANDS, FLAG = get_command(app), r"(?<![\w-])--[a-z]+(?:-[a-z]+)*"
ON_A_GPU = bool(os.environ.get("ACAN_TEST_GPU"))
needs_the_cpus_random_numbers = pytest.mark.skipif(ON_A_GPU, reason="dropout draws other numbers on a GPU")


def run_command(*arguments):
    """The exit status, standard output and standard error."""
    out, err = StringIO(), StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            assert stop.code == 2 or not foreign_flags(arguments, err.getvalue()), err.getvalue()
            return stop.code, out.getvalue(), err.getvalue()
    raise AssertionError("the command did not exit")


def flags_of(command):
    return {flag for parameter in command.params for flag in parameter.opts}


def foreign_flags(arguments, messages):
    """Those that the messages name and the command lacks. A sentence that names another command may use its flags."""
    command = COMMANDS
    for word in map(str, arguments):
        command = getattr(command, "commands", {}).get(word, command)
    sentences = (each for each in re.split(r"\. |\n", messages) if not re.search(r"`acan \w|train again", each))
    return {flag for sentence in sentences for flag in re.findall(FLAG, sentence)} - flags_of(command)


def acan(*arguments):
    """The output of a command that must succeed."""
    code, out, err = run_command(*arguments)
    assert code == 0, err
    return out


def refusal(*arguments):
    """The message of a command that must fail cleanly."""
    code, out, err = run_command(*arguments)
    assert code == 1, out + err
    assert "Traceback" not in err
    return err[err.index("Error") :]


def spawn(*command, timeout=400, **options):
    """The output of a process that must succeed."""
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def training_flags(data, out, *more, cached=True, steps=True):
    """A run of a few seconds, most of which would go on decoding. Later flags win."""
    flags = ["--data", data, "--out", out, "--recipe", "demo"]
    flags += [] if {"--source", "--target"} <= set(more) else ["--source", "day", "--target", "night"]
    flags += ["--cache", Path(os.environ["HF_HOME"], "frames")] if cached else []
    takes_steps = not {"default", "laptop", "compare/no-adaptation", "ridge"} & set(more) or "infomax" in more
    flags += ["--max-steps", 4, "--batch-size", 4] if takes_steps and steps else []
    flags += ["--size", 32, "--workers", 0, "--set", "test_clips=2", *more]
    return [str(flag) for flag in flags]


def train(data, out, *more, **options):
    acan("train", *training_flags(data, out, *more, **options))
    return out


def weights_of(run):
    return load_file(run / "model" / "model.safetensors")


def same_weights(first, second):
    first, second = weights_of(first), weights_of(second)
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


def wait_for_steps(process, run, steps):
    log = run / "log.jsonl"
    while not (log.exists() and log.read_bytes().count(b"\n") >= steps):
        assert process.poll() is None, "the run ended early"
        time.sleep(0.02)


def assert_learned_the_same(run, earlier):
    """Earlier releases kept no summary of the source beside a head that learns in steps."""
    now, then = (load_model(folder).method.state_dict() | {"source_summary": 0} for folder in (run, earlier))
    torch.testing.assert_close(now, then, rtol=1e-3, atol=1e-4)

"""`acan train` and `acan adapt`"""

import sys
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

import acan_train
from acan_train.cli.arguments import Assignments, Cache, Columns, DataOption, ModelArgument, Public, Workers, count

Target = Annotated[str, Option(help="The domain that the model is for.")]
Out = Annotated[Path, Option(help="The run's folder. The same command resumes it.")]
RecipeName = Annotated[str | None, Option(help="A shipped recipe's name, or a YAML file. Flags override it.")]
Labels = Annotated[
    Path | None,
    Option(exists=True, dir_okay=False, help="A few target labels: a CSV of name,label or path,start,stop,label."),
]
TargetMix = Annotated[str | None, Option(help="How common each class is in the target: even, or as in walk=8,run=1.")]
BatchSize = Annotated[int | None, Option(help="Clips of each domain in a training step, summed over all processes.")]
MaxSteps = Annotated[int | None, Option(parser=count, metavar="N", help="How many training steps to take.")]
Seed = Annotated[int | None, Option(help="Decides the initial weights and every batch.")]
Precision = Annotated[str | None, Option(help="auto, fp32, bf16 or fp16.")]
CheckpointEvery = Annotated[int, Option(parser=count, metavar="N", help="Steps between checkpoints.")]
LogWith = Annotated[
    list[str] | None, Option(help="Where to log: an Accelerate tracker, or none. By default, tensorboard.")
]


def train(
    context: Context,
    data: DataOption,
    target: Target,
    out: Out,
    source: Annotated[
        list[str] | None, Option(help="A labelled domain. Repeatable. With --labels, it may be left out.")
    ] = None,
    labels: Labels = None,
    column: Columns = None,
    target_mix: TargetMix = None,
    recipe: RecipeName = None,
    method: Annotated[str | None, Option(help="Such as ridge, acan, source-only or FILE.py:CLASS.")] = None,
    encoder: Annotated[
        str | None, Option(help="Such as vjepa2-ssv2, xclip, mfnet, i3d, timm/NAME, hf/REPO or FILE.py:CLASS.")
    ] = None,
    weights: Annotated[str | None, Option(help="The encoder's weights: a file, pretrained, or none.")] = None,
    frames: Annotated[int | None, Option(help="Frames in a clip.")] = None,
    size: Annotated[int | None, Option(help="A clip's side in pixels.")] = None,
    batch_size: BatchSize = None,
    max_steps: MaxSteps = None,
    seed: Seed = None,
    precision: Precision = None,
    set: Assignments = None,
    checkpoint_every: CheckpointEvery = 200,
    workers: Workers = None,
    cache: Cache = None,
    log_with: LogWith = None,
    push_to_hub: Annotated[str | None, Option(help="Upload the finished model to this owner/name.")] = None,
    public: Public = False,
    shared_weights: Annotated[Path | None, Option(hidden=True)] = None,
) -> None:
    """Learn from labelled videos, and adapt the model to unlabelled ones."""
    _run("train", context.params, [*(source or ()), target])


def adapt(
    context: Context,
    model: ModelArgument,
    data: DataOption,
    target: Target,
    out: Out,
    labels: Labels = None,
    column: Columns = None,
    target_mix: TargetMix = None,
    recipe: RecipeName = None,
    batch_size: BatchSize = None,
    max_steps: MaxSteps = None,
    seed: Seed = None,
    precision: Precision = None,
    set: Assignments = None,
    checkpoint_every: CheckpointEvery = 200,
    workers: Workers = None,
    cache: Cache = None,
    log_with: LogWith = None,
) -> None:
    """Adapt a trained model to new unlabelled videos. The source's videos are not needed."""
    _run("adapt", context.params, [target])


def _run(function: str, flags: dict[str, Any], domains: list[str]) -> None:
    from acan_data.store.dataset import open_dataset

    dataset = open_dataset(flags["data"])  # Before torch is imported, so that a wrong name is told at once.
    for name in domains:
        dataset.domain(name)

    from acan_train.runtime import processes

    run = getattr(acan_train, function)(**flags | {"data": dataset, "log_with": flags["log_with"] or None})
    if processes.rank() == 0:
        print(f"{run}\nThe model is in {run.path / 'model'}.")
        if run.seconds:
            print(f"The run took {timedelta(seconds=round(run.seconds))}.", file=sys.stderr)
        if run.revision:
            print(f"Pushed {flags['push_to_hub']} at revision {run.revision}.")
    processes.disconnect()

"""`acan train` and `acan adapt`"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from acan_train.cli.arguments import Assignments, Cache, DataOption, ModelArgument, Public, Workers, count
from acan_train.cli.models import push

if TYPE_CHECKING:
    from acan_train.recipes.recipe import Recipe
    from acan_train.runs.run import Runtime
    from acan_train.runs.task import Task

Target = Annotated[str, Option(help="The domain that the model is for.")]
Out = Annotated[Path, Option(help="The run's folder. The same command resumes it.")]
RecipeName = Annotated[str | None, Option(help="A shipped recipe's name, or a YAML file. Flags override it.")]
Labels = Annotated[
    Path | None,
    Option(exists=True, dir_okay=False, help="A CSV of name,label for some of the target's training clips."),
]
TargetMix = Annotated[str | None, Option(help="How common each class is in the target: even, or as in walk=8,run=1.")]
BatchSize = Annotated[int | None, Option(help="Clips of each domain in a step, over all processes.")]
MaxSteps = Annotated[
    int | None, Option(parser=count, metavar="N", help="The run's length. The schedule is fitted to it.")
]
Seed = Annotated[int | None, Option(help="Decides the initial weights and every batch.")]
Precision = Annotated[str | None, Option(help="auto, fp32, bf16 or fp16.")]
CheckpointEvery = Annotated[int, Option(parser=count, metavar="N", help="Steps between checkpoints.")]
LogWith = Annotated[list[str] | None, Option(help="Accelerate trackers, or none. By default, tensorboard.")]


def train(
    data: DataOption,
    source: Annotated[list[str], Option(help="A labelled domain. Repeatable.")],
    target: Target,
    out: Out,
    labels: Labels = None,
    target_mix: TargetMix = None,
    recipe: RecipeName = None,
    method: Annotated[str | None, Option(help="Such as ridge, infomax, acan or source-only.")] = None,
    encoder: Annotated[
        str | None, Option(help="Such as vjepa2-ssv2, xclip, mfnet, i3d, timm/NAME or torchvision/NAME.")
    ] = None,
    weights: Annotated[str | None, Option(help="The encoder's weights: a file, pretrained, or none.")] = None,
    frames: Annotated[int | None, Option(help="Frames in a clip.")] = None,
    size: Annotated[int | None, Option(help="A clip's side in pixels.")] = None,
    batch_size: BatchSize = None,
    max_steps: MaxSteps = None,
    seed: Seed = None,
    precision: Precision = None,
    assignments: Assignments = None,
    checkpoint_every: CheckpointEvery = 200,
    workers: Workers = None,
    cache: Cache = None,
    log_with: LogWith = None,
    push_to_hub: Annotated[str | None, Option(help="Upload the finished model to this owner/name.")] = None,
    public: Public = False,
    shared_weights: Annotated[Path | None, Option(hidden=True)] = None,
) -> None:
    """Adapt a model from labelled domains to an unlabelled one."""
    from acan_data.store.dataset import open_dataset

    dataset = open_dataset(data)  # Before torch is imported, so that a wrong name is told at once.
    for name in (*source, target):
        dataset.domain(name)

    from acan_train import recipes
    from acan_train.models import sharing
    from acan_train.models.folder import FILES
    from acan_train.runs.folder import RunFolder
    from acan_train.runs.task import Task

    network = {"method": method, "encoder": encoder, "weights": weights, "frames": frames, "size": size}
    given = _given(
        assignments, target_mix, **network, batch_size=batch_size, max_steps=max_steps, seed=seed, precision=precision
    )
    start = recipe or recipes.starting_point(given.get("encoder"), given.get("method"))
    settings = recipes.load(start, given)
    if former := RunFolder(out).former_defaults():
        print(f"An earlier release began this run, so it keeps that release's defaults: {former}.", file=sys.stderr)
        settings = recipes.load(start, recipes.combine(former, given))
    task = Task.between(dataset, source, target).with_labels(labels)
    if push_to_hub:
        sharing.destination(push_to_hub, public).check(FILES)
    runtime = replace(_runtime(workers, checkpoint_every, cache, log_with), shared_weights=shared_weights)
    if _run(settings, task, out, runtime) and push_to_hub:
        push(out, push_to_hub, public)


def adapt(
    model: ModelArgument,
    data: DataOption,
    target: Target,
    out: Out,
    labels: Labels = None,
    target_mix: TargetMix = None,
    recipe: RecipeName = None,
    batch_size: BatchSize = None,
    max_steps: MaxSteps = None,
    seed: Seed = None,
    precision: Precision = None,
    assignments: Assignments = None,
    checkpoint_every: CheckpointEvery = 200,
    workers: Workers = None,
    cache: Cache = None,
    log_with: LogWith = None,
) -> None:
    """Adapt a saved model to unlabelled videos. None of the source's are needed."""
    from acan_data.store.dataset import open_dataset

    dataset = open_dataset(data)
    dataset.domain(target)

    from acan_train import recipes
    from acan_train.models.config import read_config
    from acan_train.models.folder import CONFIG, WEIGHTS, locate_model
    from acan_train.runs.starting import adapting_recipe
    from acan_train.runs.task import Task

    folder = locate_model(model)
    saved = read_config(folder / CONFIG)
    given = _given(assignments, target_mix, batch_size=batch_size, max_steps=max_steps, seed=seed, precision=precision)
    settings = adapting_recipe(recipes.load(recipe or "adapt", given), saved, folder / WEIGHTS)
    task = Task.source_free(dataset, saved, target).with_labels(labels)
    _run(settings, task, out, _runtime(workers, checkpoint_every, cache, log_with))


def _given(assignments: list[str] | None, target_mix: str | None, **flags: Any) -> dict[str, Any]:
    from acan_train import recipes
    from acan_train.recipes.mix import parse_mix

    flags["target_mix"] = None if target_mix is None else parse_mix(target_mix)
    flags = {key: value for key, value in flags.items() if value is not None}
    return recipes.combine(flags, recipes.parse_assignments(assignments or []))


def _runtime(workers: int | None, checkpoint_every: int, cache: Path | None, log_with: list[str] | None) -> "Runtime":
    from acan_train.runs.run import Runtime

    trackers = tuple(name for name in log_with or Runtime.trackers if name != "none")
    return Runtime(workers, checkpoint_every, cache, trackers)


def _run(recipe: "Recipe", task: "Task", out: Path, runtime: "Runtime") -> bool:
    """Returns whether this is the main process."""
    from acan_train.runs.run import run
    from acan_train.runtime import processes
    from acan_train.runtime.hardware import process_state

    metrics, is_main = run(recipe, task, out, runtime), processes.rank() == 0
    process_state().destroy_process_group()
    if is_main:
        print(f"{metrics.describe()}\nThe model is in {out / 'model'}.")
    return is_main

"""`acan train`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from acan_train.cli.arguments import Assignments, Cache, DataOption, Public, Workers, count
from acan_train.cli.models import push


def train(
    data: DataOption,
    source: Annotated[str, Option(help="The labelled domain.")],
    target: Annotated[str, Option(help="The domain that the model is for.")],
    out: Annotated[Path, Option(help="The run's folder. The same command resumes it.")],
    recipe: Annotated[str | None, Option(help="A shipped recipe's name, or a YAML file. Flags override it.")] = None,
    method: Annotated[str | None, Option(help="Such as infomax, acan or source-only.")] = None,
    encoder: Annotated[str | None, Option(help="Such as xclip, mfnet, i3d, timm/NAME or torchvision/NAME.")] = None,
    weights: Annotated[str | None, Option(help="The encoder's weights: a file, pretrained, or none.")] = None,
    frames: Annotated[int | None, Option(help="Frames in a clip.")] = None,
    size: Annotated[int | None, Option(help="A clip's side in pixels.")] = None,
    batch_size: Annotated[int | None, Option(help="Clips of each domain in a step, over all processes.")] = None,
    max_steps: Annotated[
        int | None, Option(parser=count, metavar="N", help="The run's length. The schedule is fitted to it.")
    ] = None,
    seed: Annotated[int | None, Option(help="Decides the initial weights and every batch.")] = None,
    precision: Annotated[str | None, Option(help="auto, fp32, bf16 or fp16.")] = None,
    assignments: Assignments = None,
    checkpoint_every: Annotated[int, Option(parser=count, metavar="N", help="Steps between checkpoints.")] = 200,
    workers: Workers = None,
    cache: Cache = None,
    log_with: Annotated[list[str] | None, Option(help="Accelerate trackers, or none. By default, tensorboard.")] = None,
    push_to_hub: Annotated[str | None, Option(help="Upload the finished model to this owner/name.")] = None,
    public: Public = False,
) -> None:
    """Adapt a model from a labelled domain to an unlabelled one."""
    from acan_data.store.dataset import open_dataset
    from acan_train import recipes
    from acan_train.evaluation.summary import describe_run
    from acan_train.models import sharing
    from acan_train.models.model import FILES
    from acan_train.runs.experiment import Runtime
    from acan_train.runs.folder import RunFolder
    from acan_train.runs.run import run
    from acan_train.runs.task import Task
    from acan_train.runtime import processes
    from acan_train.runtime.hardware import process_state

    flags = {
        "method": method,
        "encoder": encoder,
        "weights": weights,
        "frames": frames,
        "size": size,
        "batch_size": batch_size,
        "max_steps": max_steps,
        "seed": seed,
        "precision": precision,
    }
    flags = {key: value for key, value in flags.items() if value is not None}
    given = recipes.combine(flags, recipes.parse_assignments(assignments or []))
    start = recipe or recipes.starting_point(given.get("encoder"), given.get("method"))
    settings = recipes.load(start, given)
    if former := RunFolder(out).former_defaults():
        print(f"An earlier release began this run, so it keeps that release's defaults: {former}.", file=sys.stderr)
        settings = recipes.load(start, recipes.combine(former, given))
    task = Task(open_dataset(data), source, target)
    if push_to_hub:
        sharing.destination(push_to_hub, public).check(FILES)
    trackers = tuple(name for name in log_with or Runtime.trackers if name != "none")
    metrics = run(settings, task, out, Runtime(workers, checkpoint_every, cache, trackers))
    is_main = processes.rank() == 0
    process_state().destroy_process_group()
    if is_main:
        print(f"{describe_run(metrics)}\nThe model is in {out / 'model'}.")
        if push_to_hub:
            push(out, push_to_hub, public)

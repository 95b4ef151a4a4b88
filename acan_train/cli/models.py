"""Commands that use a trained model."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acan_data.errors import AcanError
from acan_train.cli.arguments import AsJson, Cache, DataOption, ModelArgument, Public, RepoId, Workers


def evaluate(
    model: ModelArgument,
    data: DataOption,
    domain: Annotated[str, Option(help="The domain to score on.")],
    split: Annotated[str, Option(help="The split to score on.")] = "test",
    as_json: AsJson = False,
    workers: Workers = None,
    cache: Cache = None,
) -> None:
    """Score a model, as it is, on a labelled split."""
    from acan_data.store.dataset import open_dataset
    from acan_train.evaluation.predictions import not_trained_on, predict_split
    from acan_train.evaluation.scores import score
    from acan_train.models.inputs import reader_for
    from acan_train.models.saving import load_model
    from acan_train.runtime.hardware import default_workers, process_state

    device = process_state().device
    loaded, dataset = load_model(model, device), open_dataset(data)
    labelled = not_trained_on(dataset.for_scoring(domain, split, loaded.config.classes), loaded.config.labelled_clips)
    if domain != loaded.config.domain:
        print(f"Note: the model carries the statistics of {loaded.config.domain!r}, not {domain!r}.", file=sys.stderr)
    reader = reader_for(loaded, dataset, default_workers(device) if workers is None else workers, cache)
    scores = score(predict_split(loaded, reader.scoring(labelled, loaded.config.levelling)).probabilities, labelled)
    partial, used = dataset.manifest.partial, len(loaded.config.labelled_clips)
    whole = scores.model_dump() | {"partial": partial, "labels_used": used}
    print(json.dumps(whole, indent=2) if as_json else f"{domain}: {scores.describe(partial, used)}.")


def export(
    model: ModelArgument, out: Annotated[Path, Option(help="The folder for model.onnx and model.json.")]
) -> None:
    """Write the model as ONNX, with a JSON of its classes and of how frames are chosen."""
    from importlib.util import find_spec

    from acan_train.models.folder import locate_model

    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise AcanError("Exporting needs more packages. In the clone, run: pip install '.[onnx]'")
    folder = locate_model(model)

    from acan_train.models.export import export_model

    print(f"Wrote {' and '.join(map(str, export_model(folder, out)))}.")


def push(
    run: Annotated[Path, Argument(help="A finished run's folder.")], repo_id: RepoId, public: Public = False
) -> None:
    """Upload a model, with its config and card, to the Hub."""
    from acan_train.models import sharing

    print(f"Pushed {repo_id} at revision {sharing.push(run, repo_id, public=public)}.")

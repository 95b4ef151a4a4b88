"""Commands that use a trained model."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import acan_train
from acan_data.errors import AcanError
from acan_train.cli.arguments import (
    AsJson,
    Cache,
    Columns,
    Fps,
    MinConfidence,
    ModelArgument,
    Public,
    Region,
    RepoId,
    Roots,
    Workers,
)


def evaluate(
    model: ModelArgument,
    data: Annotated[str | None, Option(help="A built dataset's folder, or its Hub id.")] = None,
    domain: Annotated[str | None, Option(help="The domain to score on.")] = None,
    split: Annotated[str, Option(help="The split to score on.")] = "test",
    segments: Annotated[
        Path | None, Option(help="Score whole recordings instead: a CSV of their events, as path,start,stop,label.")
    ] = None,
    column: Columns = None,
    root: Roots = None,
    fps: Fps = None,
    min_confidence: MinConfidence = 0,
    region: Region = None,
    as_json: AsJson = False,
    workers: Workers = None,
    cache: Cache = None,
) -> None:
    """Score a model on a dataset's labelled clips, or on recordings whose events you have noted."""
    flags: dict[str, Any] = {"segments": segments, "min_confidence": min_confidence, "workers": workers, "cache": cache}
    flags |= {
        "data": data,
        "domain": domain,
        "split": split,
        "column": column,
        "root": root,
        "fps": fps,
        "region": region,
    }
    scores = acan_train.evaluate(model, **flags)
    print(
        scores.model_dump_json(indent=2)
        if as_json
        else scores
        if segments
        else f"{domain}: {scores}.\n\n{scores.table()}"
    )


def export(
    model: ModelArgument,
    out: Annotated[Path, Option(help="The folder to write to.")],
    format: Annotated[
        Literal["onnx", "safetensors"],
        Option(help="onnx runs without acan. safetensors is a copy for acan that holds all its weights."),
    ] = "onnx",
    precision: Annotated[
        Literal["auto", "fp32"], Option(help="For ONNX. auto takes int8 for the encoders that acan runs in int8.")
    ] = "auto",
) -> None:
    """Write the model for use elsewhere."""
    from importlib.util import find_spec

    from acan_train.models.folder import locate_model

    if format == "safetensors":
        from acan_train.models.saving import save_whole

        save_whole(locate_model(model), out)
        return print(f"Wrote the whole model to {out}.")
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise AcanError("Exporting needs more packages. In the clone, run: pip install '.[onnx]'")
    folder = locate_model(model)

    from acan_train.models.export import export_model

    return print(f"Wrote {', '.join(map(str, export_model(folder, out, precision)))}.")


def push(
    run: Annotated[Path, Argument(help="A finished run's folder.")], repo_id: RepoId, public: Public = False
) -> None:
    """Upload a model, with its config and card, to the Hub."""
    from acan_train.models import sharing

    print(f"Pushed {repo_id} at revision {sharing.push(run, repo_id, public=public)}.")

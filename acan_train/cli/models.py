"""Commands that use a trained model."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acan_data.errors import AcanError
from acan_train.cli.arguments import Cache, DataOption, ModelArgument, Public, RepoId, Workers

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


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


def predict(
    model: ModelArgument,
    videos: Annotated[list[Path], Argument(help="Video files, or folders of them.")],
    csv: Annotated[Path | None, Option(help="Also write the predictions to this new CSV file.")] = None,
    as_json: AsJson = False,
    unknown_above: Annotated[
        float | None, Option(min=0, help="Answer `unknown` past this unfamiliarity. 1 is passed by 5% of the source.")
    ] = None,
    cache: Cache = None,
) -> None:
    """Classify videos. One that cannot be read is reported, and the others are still classified."""
    from acan_data.sources.discovery import videos_under
    from acan_data.system.files import write_atomically
    from acan_data.system.ownership import require_writable
    from acan_data.system.text import spreadsheet_csv
    from acan_train.models.saving import load_model
    from acan_train.runtime.hardware import process_state

    if csv:
        require_writable(csv.parent)
        if os.path.lexists(csv):
            raise AcanError(f"{csv} already exists. Choose another name, or move it away.")
    files = [file for path in videos for file in (videos_under(path) if path.is_dir() else [path])]
    if not files:
        raise AcanError(f"There are no videos in {videos[0]}.")
    loaded = load_model(model, process_state().device)
    loaded.cache = cache or loaded.cache
    if unknown_above is not None:
        loaded.require_familiarity()
    rows, failures, show = [], [], _print_while_possible if csv else print
    for video in files:
        try:
            prediction = loaded.predict(video, unknown_above)
        except AcanError as error:
            failures.append(str(error))
            continue
        name = os.fsencode(video).decode(errors="backslashreplace")
        rows.append({"path": name, **asdict(prediction)})
        if not as_json:
            show(f"{name}\t{prediction.class_name}\t{prediction.confidence:.3f}")
    if as_json:
        show(json.dumps(rows, indent=2))
    if csv:
        lines = [
            [row["path"], row["class_name"], row["confidence"], *row["probabilities"].values(), row["unfamiliarity"]]
            for row in rows
        ]
        header = ["path", "class", "confidence", *(f"p({name})" for name in loaded.config.classes), "unfamiliarity"]
        write_atomically(csv, spreadsheet_csv([header, *lines]).encode("utf-8-sig"))
    if failures:
        raise AcanError("\n".join(failures))


def _print_while_possible(text: str) -> None:
    """The CSV is what was asked for, so the work goes on when the reader, such as `head`, has left."""
    try:
        print(text, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def push(
    run: Annotated[Path, Argument(help="A finished run's folder.")], repo_id: RepoId, public: Public = False
) -> None:
    """Upload a model, with its config and card, to the Hub."""
    from acan_train.models import sharing

    print(f"Pushed {repo_id} at revision {sharing.push(run, repo_id, public=public)}.")

"""`acan predict`"""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from tqdm import tqdm
from typer import Argument, Option

from acan_data.errors import AcanError
from acan_train.cli.arguments import AsJson, Cache, Fps, MinConfidence, ModelArgument, seconds

if TYPE_CHECKING:
    from acan_train.events.prediction import Prediction

Row = dict[str, Any]
_PIPE = Path("-")


def predict(
    model: ModelArgument,
    videos: Annotated[list[Path], Argument(help="Video files, folders of them, or - to read a stream from a pipe.")],
    csv: Annotated[Path | None, Option(help="Also write the predictions to this new CSV file.")] = None,
    as_json: AsJson = False,
    min_confidence: MinConfidence = 0,
    start_time: Annotated[
        str | None, Option(help='When the recording began, as in "2026-03-01 22:00:00", or now.')
    ] = None,
    window: Annotated[
        float | None,
        Option(parser=seconds, metavar="SECONDS", help="How much of a recording is classified at a time."),
    ] = None,
    fps: Fps = None,
    unknown_above: Annotated[
        float | None, Option(min=0, help="Answer `unknown` for clips whose unfamiliarity is higher than this. Try 1.")
    ] = None,
    device: Annotated[str | None, Option(help="cpu, cuda, cuda:N or mps. By default, a GPU if there is one.")] = None,
    workers: Annotated[
        int | None, Option(min=0, help="How many videos to decode at once. By default, acan chooses.")
    ] = None,
    cache: Cache = None,
) -> None:
    """Classify short videos, and list the events in long ones."""
    if device and not re.fullmatch(r"cpu|(cuda|mps|xpu)(:\d{1,2})?", device):
        raise AcanError(f"--device takes cpu, cuda, cuda:N or mps, not {device!r}.")
    if csv:
        _require_new(csv)
    is_live = videos == [_PIPE]
    files = videos if is_live else _files(videos)

    from acan_train.models.folder import locate_model

    folder = locate_model(model)  # Before torch is imported, so that a wrong name is told at once.

    from acan_train.models.predicting import Finished, Query, results
    from acan_train.models.saving import load_model
    from acan_train.runtime.devices import device_called

    query = Query(unknown_above, window, fps, min_confidence, start_time, workers)
    loaded = load_model(folder, device_called(device))
    loaded.inputs.cache, classes = cache or loaded.inputs.cache, loaded.config.classes
    rows, failures, counts, show = [], [], Counter(dict.fromkeys(classes, 0)), _print_while_possible if csv else _print
    show_row = (lambda row: show(json.dumps(row)) if is_live else None) if as_json else _table(files, classes, show)
    sources: list[Any] = [sys.stdin.buffer] if is_live else files
    with suppress(*[KeyboardInterrupt] * is_live):  # Ctrl-C is how a live stream ends.
        for number, result in results(loaded, sources, query):
            if isinstance(result, AcanError):
                failures.append(str(result))
            elif not isinstance(result, Finished):
                show_row(row := _row(files[number], result))
                counts[result.class_name] += 1
                rows += [row] if csv or (as_json and not is_live) else []
    if as_json and not is_live:
        show(json.dumps(rows, indent=2))
    if csv:
        _write_csv(csv, rows, classes)
    print(f"Found: {', '.join(f'{name} {count}' for name, count in counts.items())}.", file=sys.stderr)
    if failures:
        raise AcanError("\n".join(failures))


def _require_new(csv: Path) -> None:
    from acan_data.system.ownership import require_writable

    require_writable(csv.parent)
    if os.path.lexists(csv):
        raise AcanError(f"{csv} already exists. Choose another name, or move it away.")


def _files(videos: list[Path]) -> list[Path]:
    from acan_data.sources.discovery import videos_under

    files = [file for path in videos for file in (videos_under(path) if path.is_dir() else [path])]
    absent = [f"{file} does not exist." for file in files if not file.exists()]
    if len(absent) == len(files):
        raise AcanError("\n".join(absent) or f"There are no videos in {videos[0]}.")
    for message in absent:
        print(f"Warning: {message}", file=sys.stderr)
    return files


def _row(video: Path, prediction: "Prediction") -> Row:
    row = {"path": os.fsencode(video).decode(errors="backslashreplace"), "class": prediction.class_name}
    row |= {key: value for key, value in vars(prediction).items() if key not in ("windows", "lost")}
    return {
        key: value.isoformat(timespec="milliseconds") if isinstance(value, datetime) else value
        for key, value in row.items()
    }


def _table(files: list[Path], classes: list[str], show: Callable[[str], None]) -> Callable[[Row], None]:
    """Prints the headings, and returns what prints a row. Columns are aligned on a terminal, and else split by tabs."""
    headings = ["path", "class", "confidence", "start", "stop", "start_time"]
    path_width, class_width = (
        max(len(str(name)) for name in (*names, "class")) for names in (files, [*classes, "unknown"])
    )
    widths = path_width, class_width, 10, 8, 8, 0

    def line(cells: list[str]) -> None:
        aligned = "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
        show((aligned if sys.stdout.isatty() else "\t".join(cells)).rstrip())

    def show_row(row: Row) -> None:
        times = ["" if row[key] is None else f"{row[key]:.2f}" for key in ("start", "stop")]
        clock = re.sub(r"\.\d+", "", row["start_time"] or "").replace("T", " ")
        line([row["path"], row["class"], f"{row['confidence']:.3f}", *times, clock])

    line(headings)
    return show_row


def _write_csv(path: Path, rows: list[Row], classes: list[str]) -> None:
    from acan_data.system.files import write_atomically
    from acan_data.system.text import spreadsheet_csv

    first, last = ("path", "class", "confidence"), ("unfamiliarity", "start", "stop", "start_time", "stop_time")
    lines = [[*map(row.get, first), *row["probabilities"].values(), *map(row.get, last)] for row in rows]
    write_atomically(path, spreadsheet_csv([[*first, *(f"p({name})" for name in classes), *last], *lines]))


def _print(text: str) -> None:
    with tqdm.external_write_mode():
        print(text, flush=True)


def _print_while_possible(text: str) -> None:
    """The CSV is what was asked for, so the work goes on when the reader, such as `head`, has left."""
    try:
        _print(text)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

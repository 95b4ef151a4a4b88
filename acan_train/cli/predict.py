"""`acan predict`"""

import json
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from tqdm import tqdm
from typer import Argument, Option

from acan_data.errors import AcanError
from acan_train.cli.arguments import AsJson, Cache, Fps, ModelArgument, seconds

if TYPE_CHECKING:
    from acan_train.models.prediction import Prediction

Row = dict[str, Any]


def predict(
    model: ModelArgument,
    videos: Annotated[list[Path], Argument(help="Video files, or folders of them.")],
    csv: Annotated[Path | None, Option(help="Also write the predictions to this new CSV file.")] = None,
    as_json: AsJson = False,
    window: Annotated[
        float | None,
        Option(parser=seconds, metavar="SECONDS", help="A long video's windows. By default, as the source's clips."),
    ] = None,
    fps: Fps = None,
    unknown_above: Annotated[
        float | None, Option(min=0, help="Answer `unknown` past this unfamiliarity. 1 is passed by 5% of the source.")
    ] = None,
    device: Annotated[str | None, Option(help="cpu, cuda, cuda:N or mps. By default, a GPU if there is one.")] = None,
    workers: Annotated[int | None, Option(min=0, help="Videos decoded at once. By default, one a core.")] = None,
    cache: Cache = None,
) -> None:
    """Classify videos, and each stretch of a long one. One that cannot be read is reported, and the others go on."""
    if device and not re.fullmatch(r"cpu|(cuda|mps|xpu)(:\d{1,2})?", device):
        raise AcanError(f"--device takes cpu, cuda, cuda:N or mps, not {device!r}.")
    if csv:
        _require_new(csv)
    files = _files(videos)

    from acan_train.models.folder import locate_model

    folder = locate_model(model)  # Before torch is imported, so that a wrong name is told at once.

    from acan_train.models.predicting import predict_each
    from acan_train.models.saving import load_model
    from acan_train.runtime.devices import device_called

    loaded = load_model(folder, device_called(device))
    loaded.cache = cache or loaded.cache
    rows, failures, show = [], [], _print_while_possible if csv else _print
    for video, result in zip(files, predict_each(loaded, files, unknown_above, window, workers, fps), strict=True):
        if isinstance(result, AcanError):
            failures.append(str(result))
            continue
        for prediction in result.windows or [result]:
            rows.append(_row(video, prediction))
            if not as_json:
                show(_line(rows[-1]))
    if as_json:
        show(json.dumps(rows, indent=2))
    if csv:
        _write_csv(csv, rows, loaded.config.classes)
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
    return row | {key: value for key, value in vars(prediction).items() if key not in ("windows", "lost")}


def _line(row: Row) -> str:
    times = "" if row["start"] is None else f"\t{row['start']:.2f}\t{row['stop']:.2f}"
    return f"{row['path']}\t{row['class']}\t{row['confidence']:.3f}{times}"


def _write_csv(path: Path, rows: list[Row], classes: list[str]) -> None:
    from acan_data.system.files import write_atomically
    from acan_data.system.text import spreadsheet_csv

    first, last = ("path", "class", "confidence"), ("unfamiliarity", "start", "stop")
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

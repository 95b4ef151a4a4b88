"""`acan predict`"""

import json
import os
import re
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from tqdm import tqdm
from typer import Argument, Option

from acan_data.boxes import Box
from acan_data.errors import AcanError
from acan_data.system.pipes import DrainedPipe
from acan_train.cli.arguments import AsJson, Cache, Fps, MinConfidence, ModelArgument, Region, seconds, video_files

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
    region: Region = None,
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
    files, pipe = (videos, DrainedPipe(sys.stdin.fileno())) if is_live else (video_files(videos), None)

    from acan_train.models.folder import locate_model

    folder = locate_model(model)  # Before torch is imported, so that a wrong name is told at once.
    with _ending_on_signals(pipe), ExitStack() as stack:
        from acan_train.models.predicting import Finished, results
        from acan_train.models.query import Query
        from acan_train.models.saving import load_model
        from acan_train.runtime.devices import device_called

        query = Query(unknown_above, window, fps, min_confidence, start_time, region, workers)
        loaded = load_model(folder, device_called(device))
        loaded.inputs.cache, classes = cache or loaded.inputs.cache, loaded.config.classes
        failures, counts, show = [], Counter(dict.fromkeys(classes, 0)), _print_while_possible if csv else _print
        writers = [stack.enter_context(_csv(csv, classes))] if csv else []
        writers.append(stack.enter_context(_json(is_live, show)) if as_json else _table(files, classes, show))
        for number, result in results(loaded, [pipe] if pipe else files, query):
            if isinstance(result, AcanError):
                failures += [] if pipe and pipe.is_stopped else [str(result)]
            elif not isinstance(result, Finished):
                for write in writers:
                    write(_row(files[number], result))
                counts[result.class_name] += not result.continues
    print(f"Found: {', '.join(f'{name} {count}' for name, count in counts.items())}.", file=sys.stderr)
    if failures:
        raise AcanError("\n".join(failures))


@contextmanager
def _ending_on_signals(pipe: DrainedPipe | None) -> Iterator[None]:
    """A signal is how a stream ends, so the event that is under way still gets its row. Files stop at once."""

    def end(number: int, frame: object) -> None:
        if pipe and not pipe.is_stopped:
            return pipe.stop()
        print("Stopped by a signal. The rows so far have been written.", file=sys.stderr)
        sys.exit(128 + number)

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_heeded = {number: signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT for number in numbers}
    earlier = {number: signal.signal(number, end) for number in numbers if is_heeded[number]}  # `nohup` ignores one.
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _require_new(csv: Path) -> None:
    from acan_data.system.ownership import require_writable

    require_writable(csv.parent)
    if os.path.lexists(csv):
        raise AcanError(f"{csv} already exists. Choose another name, or move it away.")


def _row(video: Path, prediction: "Prediction") -> Row:
    row = {"path": os.fsencode(video).decode(errors="backslashreplace"), "class": prediction.class_name}
    row |= {key: value for key, value in vars(prediction).items() if key not in ("windows", "lost")}
    return {
        key: value.isoformat(timespec="milliseconds") if isinstance(value, datetime) else value
        for key, value in row.items()
    }


def _table(files: list[Path], classes: list[str], show: Callable[[str], None]) -> Callable[[Row], None]:
    """Prints the headings, and returns what prints a row. Columns are aligned on a terminal, and else split by tabs."""
    headings = ["path", "class", "confidence", "start", "stop", "start_time", "box"]
    path_width, class_width = (
        max(len(str(name)) for name in (*names, "class")) for names in (files, [*classes, "unknown"])
    )
    widths = path_width, class_width, 10, 8, 8, 19, 0

    def line(cells: list[str]) -> None:
        aligned = "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
        show((aligned if sys.stdout.isatty() else "\t".join(cells)).rstrip())

    def show_row(row: Row) -> None:
        times = ["" if row[key] is None else f"{row[key]:.2f}" for key in ("start", "stop")]
        clock = re.sub(r"\.\d+", "", row["start_time"] or "").replace("T", " ")
        line(
            [row["path"], row["class"], f"{row['confidence']:.3f}", *times, clock, ",".join(map(str, row["box"] or ()))]
        )

    line(headings)
    return show_row


@contextmanager
def _json(is_live: bool, show: Callable[[str], None]) -> Iterator[Callable[[Row], None]]:
    """A stream gets a line for each row. Files get one list, at the end."""
    rows = list[Row]()
    try:
        yield (lambda row: show(json.dumps(row))) if is_live else rows.append
    finally:
        if not is_live:
            show(json.dumps(rows, indent=2))


@contextmanager
def _csv(path: Path, classes: list[str]) -> Iterator[Callable[[Row], None]]:
    """Each row reaches the file at once, so that none is lost however the command ends."""
    from acan_data.system.text import spreadsheet_csv

    def write(cells: list[object]) -> None:
        file.write(spreadsheet_csv([cells]).encode())

    def write_row(row: Row) -> None:
        place = [*(row["box"] or [""] * 4), "yes" * row["continues"]]
        write([*map(row.get, first), *row["probabilities"].values(), *map(row.get, last), *place])

    first, last = ("path", "class", "confidence"), ("unfamiliarity", "start", "stop", "start_time", "stop_time")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb", buffering=0) as file:
        write([*first, *(f"p({name})" for name in classes), *last, *Box._fields, "continues"])
        header_size = file.tell()
        try:
            yield write_row
        except AcanError:
            if file.tell() == header_size:  # Or the corrected command would find the name taken.
                path.unlink()
            raise


def _print(text: str) -> None:
    with tqdm.external_write_mode():
        print(text, flush=True)


def _print_while_possible(text: str) -> None:
    """The CSV is what was asked for, so the work goes on when the reader, such as `head`, has left."""
    try:
        _print(text)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

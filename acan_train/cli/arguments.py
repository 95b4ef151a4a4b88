"""Arguments that several commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from acan_data.errors import AcanError
from acan_data.spans import Windows, checked_rate


def count(text: str | int) -> int:
    """A whole number from 1 up, which may be written as 1e3."""
    if not (float(text).is_integer() and float(text) >= 1):
        raise ValueError(text)
    return int(float(text))


def seconds(text: str | float) -> float:
    with _as_bad_parameter():
        return Windows.of(float(text)).seconds


def frame_rate(text: str | float) -> float | None:
    """Such as 25, 29.97 or 30000/1001."""
    frames, _, seconds = str(text).partition("/")
    if float(seconds or 1) <= 0:
        raise BadParameter(f"{text} is not a frame rate. Write it as 25, 29.97 or 30000/1001.")
    with _as_bad_parameter():
        return checked_rate(float(frames) / float(seconds or 1))


@contextmanager
def _as_bad_parameter() -> Iterator[None]:
    try:
        yield
    except AcanError as error:
        raise BadParameter(str(error)) from None


Fps = Annotated[
    float | None,
    Option(parser=frame_rate, metavar="RATE", help="The frame rate of videos that are folders of pictures."),
]
Columns = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=HEADING", help="Name the CSV heading that holds path, label, start or stop. Repeatable."),
]
Roots = Annotated[list[Path] | None, Option(help="A folder that holds the videos of a list. Repeatable.")]
MinConfidence = Annotated[float, Option(min=0, max=1, help="Leave out events with less confidence than this.")]
Region = Annotated[
    str | None,
    Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="Look for events only in this part of the picture, in pixels."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
DataOption = Annotated[str, Option(help="A built dataset's folder, or its Hub id.")]
ModelArgument = Annotated[str, Argument(help="A finished run's folder, or a model's Hub id.")]
Workers = Annotated[int | None, Option(min=0, help="How many processes decode video. By default, acan chooses.")]
Assignments = Annotated[list[str] | None, Option("--set", help="Set any recipe key, as KEY=VALUE. Repeatable.")]
RepoId = Annotated[str, Argument(help="owner/name on the Hub.")]
Public = Annotated[bool, Option("--public", help="Let everyone see the upload. It is private otherwise.")]
Cache = Annotated[Path | None, Option(help="A folder for keeping decoded frames and computed features between runs.")]
MovedData = Annotated[str | None, Option(help="The dataset, if it has moved since training.")]


def video_files(videos: list[Path]) -> list[Path]:
    """These files, and the videos in these folders."""
    from acan_data.sources.discovery import videos_under

    files = [file for path in videos for file in (videos_under(path) if path.is_dir() else [path])]
    absent = [f"{file} does not exist." for file in files if not file.exists()]
    if len(absent) == len(files):
        raise AcanError("\n".join(absent) or f"There are no videos in {videos[0]}.")
    for message in absent:
        print(f"Warning: {message}", file=sys.stderr)
    return files

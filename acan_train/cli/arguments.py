"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


def count(text: str | int) -> int:
    """A whole number from 1 up, which may be written as 1e3."""
    if not (float(text).is_integer() and float(text) >= 1):
        raise ValueError(text)
    return int(float(text))


def seconds(text: str | float) -> float:
    if not 0.1 <= float(text) <= 1e6:
        raise BadParameter(f"A window takes from 0.1 to a million seconds, not {text}.")
    return float(text)


AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
DataOption = Annotated[str, Option(help="A built dataset's folder, or its Hub id.")]
ModelArgument = Annotated[str, Argument(help="A finished run's folder, or a model's Hub id.")]
Workers = Annotated[int | None, Option(min=0, help="Decoding processes. By default, as suits the machine.")]
Assignments = Annotated[list[str] | None, Option("--set", help="KEY=VALUE for any key of the recipe. Repeatable.")]
RepoId = Annotated[str, Argument(help="owner/name on the Hub.")]
Public = Annotated[bool, Option("--public", help="Let everyone see the upload. It is private otherwise.")]
Cache = Annotated[
    Path | None, Option(help="A folder for decoded frames, and for frozen features in place of the usual one.")
]

"""Arguments that several commands share."""

from typing import Annotated

from typer import Argument, Option

DataOption = Annotated[str, Option(help="A built dataset.")]
ModelArgument = Annotated[str, Argument(help="A finished run's folder.")]
Workers = Annotated[int | None, Option(min=0, help="Decoding processes. By default, as suits the machine.")]
Assignments = Annotated[list[str] | None, Option("--set", help="KEY=VALUE for any key of the recipe. Repeatable.")]

"""The `acan` command. Each command imports what it needs when it runs, so that `--help` stays quick."""

import logging
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper

import typer

from acan_data.errors import AcanError, as_acan_errors
from acan_train.cli import build, datasets, demo, experiments, models, predict, review, train

app = typer.Typer(
    help="Video domain adaptation: build a dataset, train, score and share.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(datasets.download)
app.add_typer(build.app, name="build")
app.command()(datasets.verify)
app.command()(datasets.inspect)
app.command()(datasets.publish)
app.command()(train.train)
app.command()(train.adapt)
app.command("eval")(models.evaluate)
app.command()(predict.predict)
app.command()(review.review)
app.command()(models.export)
app.command()(models.push)
app.command()(experiments.sweep)
app.command()(experiments.report)


def main(arguments: Sequence[str] | None = None) -> None:
    _show_log()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # No name that a terminal cannot show may end a command.
    try:
        with as_acan_errors():
            app(arguments, prog_name="acan")
    except AcanError as error:
        rank = f" on rank {os.environ['RANK']}" if "RANK" in os.environ else ""
        print(f"Error{rank}: {error}", file=sys.stderr)
        sys.exit(error.exit_code)


def _show_log() -> None:
    for package in ("acan_data", "acan_train"):
        logger = logging.getLogger(package)
        logger.handlers = [logging.StreamHandler()]
        logger.propagate = False
        logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)

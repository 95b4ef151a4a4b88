"""The `acan` command. Each command imports what it needs when it runs, so that `--help` stays quick."""

import logging
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper

import typer

from acan_data.errors import AcanError, explained
from acan_train.cli import build, datasets, demo, experiments, models, predict, train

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
app.command()(experiments.review)
app.command()(models.export)
app.command()(models.push)
app.command()(experiments.sweep)
app.command()(experiments.report)


def main(arguments: Sequence[str] | None = None) -> None:
    _show_log()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # No name that a terminal cannot show may end a command.
    try:
        app(arguments, prog_name="acan")
    except (AcanError, OSError, RuntimeError) as error:
        # torch reports a dead worker from a signal handler, so at any line, and as a plain RuntimeError.
        if isinstance(error, RuntimeError) and not str(error).startswith("DataLoader worker"):
            raise
        rank = f" on rank {os.environ['RANK']}" if "RANK" in os.environ else ""
        print(f"Error{rank}: {explained(error)}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, AcanError) else 1)


def _show_log() -> None:
    for package in ("acan_data", "acan_train"):
        logger = logging.getLogger(package)
        logger.handlers = [logging.StreamHandler()]
        logger.propagate = False
        logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)

"""The `relex` command."""

import gc
import logging
import sqlite3
import sys

import typer

from ray_relex.cli import crowd, datasets, documents, experiments, inference, options, speed, training
from ray_relex.config.settings import OBJECTS_BETWEEN_COLLECTIONS
from ray_relex.errors import InputError, StoppedError, redacted

app = typer.Typer(
    help="Relation extraction from about ten labelled sentences per relation.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    training.demo,
    training.train,
    inference.predict,
    inference.evaluate,
    training.distill,
    documents.extract,
    documents.pairs,
    documents.distant,
    datasets.convert,
    datasets.split,
    experiments.tune,
    experiments.compare,
    experiments.reproduce,
    speed.benchmark,
):
    app.command(cls=options.Command)(command)
app.add_typer(crowd.app, name="crowd")


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"Warning: {redacted(record.getMessage())}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    log = logging.getLogger("ray_relex")
    log.handlers, log.propagate = [_Warnings()], False
    try:
        app(arguments, prog_name="relex")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except (StoppedError, OSError, sqlite3.OperationalError) as error:
        print(
            f"Stopped: {redacted(error)}\nMend the cause, then run the same command again to resume.", file=sys.stderr
        )
        sys.exit(1)

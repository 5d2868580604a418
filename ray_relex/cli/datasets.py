"""Commands that prepare data."""

from typing import Annotated

from typer import Argument, Option

from ray_relex.cli import options as o
from ray_relex.errors import redacted


def convert(
    source: Annotated[str, Argument(help="A file, a folder or a URI, in any format that is read.", metavar="IN")],
    out: Annotated[str, Argument(help="A .jsonl, .csv, .tsv or .parquet file, or a folder.", metavar="OUT")],
    assignments: o.Set = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Validate records and write them in the native format."""
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands.convert import convert

    settings = o.settings_from(None, assignments)
    rows = convert(o.source_from(source, settings), out, settings, overwrite, Terminal(brief=True))
    print(f"Wrote {rows:,} rows to {redacted(out)}")


def split(
    source: Annotated[str, Argument(help="Labelled rows.", metavar="IN")],
    out: Annotated[str, Option(help="The folder for labeled.jsonl, unlabeled.jsonl and the others.", metavar="DIR")],
    k: Annotated[int, Option("--k", "-k", min=1, help="Labelled rows for each class.")] = 10,
    top: Annotated[int | None, Option(min=1, help="Keep only this many relations, the most frequent.")] = None,
    dev_rows: Annotated[int, Option(min=0, help="Rows to draw for dev.jsonl.")] = 0,
    test: Annotated[str | None, Option(help="A test file to cut to the same relations.", metavar="FILE")] = None,
    seed: o.Seed = None,
    assignments: o.Set = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Make a low-resource split: k labelled rows a class, and the rest without their labels."""
    from ray_relex.cli.tables import print_table
    from ray_relex.commands.split import split, write_split
    from ray_relex.distributed.job import lasting
    from ray_relex.storage import Location

    settings, folder = o.settings_from(None, assignments, seed=seed), lasting(out)
    train, others = Location.of(source), {"test": Location.of(test)} if test else {}
    tables = split(train, k, settings, top, dev_rows, others)
    files = write_split(tables, folder, overwrite, [train, *others.values()])
    print_table(("File", "Rows"), ((files[name], f"{len(table):,}") for name, table in tables.items()))

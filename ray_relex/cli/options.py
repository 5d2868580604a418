"""Options that several commands share."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ray_relex.config.settings import MethodName, Settings

if TYPE_CHECKING:
    from ray_relex.pipeline.ingest import Sources

Distant = Annotated[str | None, Option(help="A corpus labelled by `relex distant`.", metavar="FILE|DIR")]
Labeled = Annotated[str | None, Option(help="The seeds: about ten labelled rows a relation.", metavar="FILE")]
Unlabeled = Annotated[str | None, Option(help="The corpus: a file, a folder or a URI.", metavar="FILE|DIR")]
Sampled = Annotated[str | None, Option(help="Labelled rows drawn at random from the corpus.", metavar="FILE")]
Dev = Annotated[str | None, Option(help="Labelled rows that choices may be made on.", metavar="FILE")]
Test = Annotated[str | None, Option(help="Labelled rows that are only scored.", metavar="FILE")]
RunOut = Annotated[str, Option(help="The folder to write to. A rerun resumes in it.", metavar="RUN")]
Model = Annotated[str, Option(help="A run's model folder.", metavar="RUN/model")]
Input = Annotated[str, Option("--input", help="A file, a folder or a URI.", metavar="FILE|DIR")]
TableOut = Annotated[str, Option(help="A .jsonl, .csv, .tsv or .parquet file, or a folder.", metavar="FILE|DIR")]
Actors = Annotated[int | None, Option(help="Use this many Ray Data actors, however small the input.")]
Method = Annotated[MethodName | None, Option(help="By default, auto.")]
Encoder = Annotated[str | None, Option(help=f"By default, {Settings.encoder}.", metavar="NAME|DIR")]
Seed = Annotated[int | None, Option(help="Seeds every random draw. By default, 1.")]
ClosedSet = Annotated[bool, Option("--closed-set", help="Every pair in my data has one of these relations.")]
Workers = Annotated[int | None, Option(help="Ray Train workers. By default, one a GPU or CPU node.")]
TrackingUri = Annotated[str | None, Option(help="An MLflow store. By default, SQLite in the run's folder.")]
Config = Annotated[str | None, Option(help="Settings in YAML. Options override them.", metavar="FILE")]
Set = Annotated[list[str] | None, Option("--set", help="Any one setting; may be repeated.", metavar="NAME=VALUE")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what other data or settings made there.")]

_SETTING_OF = {"workers": "cluster.workers", "actors": "cluster.actors", "tracking_uri": "tracking.uri"}


def settings_from(
    config: str | None, assignments: list[str] | None, base: Settings | None = None, **options: Any
) -> Settings:
    """Defaults, then the file, then `--set`, then the named options that were given."""
    from ray_relex.config.loading import load_settings

    return load_settings(config, changes_from(assignments, **options), base)


def changes_from(assignments: list[str] | None, **options: Any) -> dict[str, Any]:
    from ray_relex.config.loading import parse_assignments

    given = {_SETTING_OF.get(k, k): v for k, v in options.items() if v is not None and v is not False}
    return parse_assignments(assignments or []) | given


def sources_from(**places: str | None) -> Sources:
    from ray_relex.pipeline.ingest import Source, Sources

    sources = Sources(**{name: Source.of(place) for name, place in places.items() if place is not None})
    sources.fingerprints()  # Names a wrong path before the seconds that importing torch takes.
    return sources

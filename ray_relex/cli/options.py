"""Options that several commands share."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option
from typer.core import TyperCommand

from ray_relex.config.settings import JUDGE, MethodName, Settings
from ray_relex.errors import InputError

if TYPE_CHECKING:
    from ray_relex.pipeline.sources import Source, Sources


def several(help_text: str, *names: str) -> Any:
    return Option(*names, help=f"{help_text} May be repeated.", metavar="FILE|DIR")


Definitions = Annotated[
    str | None, Option(help="A table of each relation's definition: HEAD works for TAIL.", metavar="FILE")
]
Judge = Annotated[str | None, Option(help=f"Reads the definitions. By default, {JUDGE}.", metavar="NAME|DIR")]
JudgeUrl = Annotated[
    str | None,
    Option(help="Send sentences to the language model --judge, at this OpenAI-compatible address.", metavar="URL"),
]
Distant = Annotated[list[str] | None, several("A corpus labelled by `relex distant`.")]
Labeled = Annotated[list[str] | None, several("The seeds: about ten labelled rows a relation.")]
Unlabeled = Annotated[list[str] | None, several("The corpus: a file, a folder or a URI.")]
Sampled = Annotated[list[str] | None, several("Labelled rows drawn at random from the corpus.")]
Dev = Annotated[list[str] | None, several("Labelled rows that choices may be made on.")]
Test = Annotated[list[str] | None, several("Labelled rows that are only scored.")]
RunOut = Annotated[str, Option(help="The folder to write to. A rerun resumes in it.", metavar="RUN")]
Model = Annotated[str, Option(help="A run's model folder.", metavar="RUN/model")]
Input = Annotated[list[str], several("A file, a folder or a URI.", "--input")]
TableOut = Annotated[str, Option(help="A .jsonl, .csv, .tsv or .parquet file, or a folder.", metavar="FILE|DIR")]
Actors = Annotated[int | None, Option(help="Use this many Ray Data actors, however small the input.")]
Method = Annotated[MethodName | None, Option(help="By default, auto.")]
Encoder = Annotated[str | None, Option(help=f"By default, {Settings.encoder}.", metavar="NAME|DIR")]
Seed = Annotated[int | None, Option(help="Seeds every random draw. By default, 1.")]
ClosedSet = Annotated[bool, Option("--closed-set", help="Every pair in my data has one of these relations.")]
Workers = Annotated[int | None, Option(help="Ray Train workers. By default, as many as are faster.")]
TrackingUri = Annotated[str | None, Option(help="An MLflow store. By default, mlflow.db beside the run's folder.")]
Config = Annotated[str | None, Option(help="Settings in YAML. Options override them.", metavar="FILE")]
Set = Annotated[list[str] | None, Option("--set", help="Any one setting; may be repeated.", metavar="NAME=VALUE")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output.")]

_SETTING_OF = {"workers": "cluster.workers", "actors": "cluster.actors", "tracking_uri": "tracking.uri"}
_SETTING_OF |= {"judge": "judge.model", "judge_url": "judge.url"}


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


def source_from(places: str | list[str], settings: Settings) -> Source:
    from ray_relex.pipeline.sources import Source

    return Source.of(places, settings.encoding)


def sources_from(settings: Settings, **places: str | list[str] | None) -> Sources:
    from ray_relex.pipeline.sources import Sources

    sources = Sources(**{name: source_from(some, settings) for name, some in places.items() if some})
    sources.fingerprints()  # Names a wrong path before the seconds that importing torch takes.
    return sources


class Command(TyperCommand):
    """Refuses an option of one value that is given twice, where the last would silently win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                raise InputError(f"{option.opts[0]} is given {count} times, and takes one value; keep one")
        return super().parse_args(ctx, args)

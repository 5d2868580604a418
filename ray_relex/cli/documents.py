"""Commands that start from raw documents or a fact table."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any

from typer import Option

from ray_relex.cli import options as o
from ray_relex.config.settings import Settings
from ray_relex.errors import InputError, redacted

DocumentFiles = Annotated[list[str], o.several("Text files, or tables with a text column.", "--input")]
Dictionary = Annotated[str | None, Option(help="Entities' names, with aliases, types and ids.", metavar="FILE")]
Ner = Annotated[str | None, Option(help="A token-classification model that finds entities.", metavar="NAME|DIR")]
TextColumn = Annotated[str | None, Option(help="By default, text.", metavar="NAME")]
Lines = Annotated[bool, Option("--lines", help="Each line is one sentence.")]
Types = Annotated[
    list[str] | None, Option("--type", help="Rename an entity type; with no new name, leave it out.", metavar="OLD=NEW")
]
TypePairs = Annotated[list[str] | None, Option("--pair", help="Pair only these types.", metavar="HEAD:TAIL")]
Symmetric = Annotated[list[str] | None, Option(help="A relation that holds both ways.", metavar="RELATION")]


def extract(
    model: o.Model,
    source: DocumentFiles,
    out: o.TableOut,
    dictionary: Dictionary = None,
    ner: Ner = None,
    text_column: TextColumn = None,
    lines: Lines = False,
    types: Types = None,
    type_pairs: TypePairs = None,
    symmetric: Symmetric = None,
    min_confidence: Annotated[float | None, Option(help="Leave out mentions that are less sure.")] = None,
    allow_closed_set: Annotated[bool, Option("--allow-closed-set", help="Every pair here is related.")] = False,
    actors: o.Actors = None,
    config: o.Config = None,
    assignments: o.Set = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Turn documents into a table of facts, with their evidence."""
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands import extract as command
    from ray_relex.data.writing import beside
    from ray_relex.pipeline.documents import Documents
    from ray_relex.storage import Location

    chosen = {"text_column": text_column, "lines": lines, "symmetric": symmetric, "min_confidence": min_confidence}
    settings = _settings(config, assignments, actors, types, type_pairs, **chosen)
    documents = Documents(o.source_from(source, settings), dictionary, ner)
    _print_counts(command.extract(model, documents, out, settings, allow_closed_set, overwrite, Terminal(brief=True)))
    print(f"\nFacts:    {redacted(out)}\nMentions: {beside(Location.of(out), 'mentions')}")


def pairs(
    source: DocumentFiles,
    out: o.TableOut,
    dictionary: Dictionary = None,
    ner: Ner = None,
    labeled: Annotated[list[str] | None, o.several("Pair only the types that these seeds do.")] = None,
    text_column: TextColumn = None,
    lines: Lines = False,
    types: Types = None,
    type_pairs: TypePairs = None,
    actors: o.Actors = None,
    config: o.Config = None,
    assignments: o.Set = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Turn documents into unlabelled pairs, to train on."""
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands import extract as command
    from ray_relex.pipeline.documents import Documents

    settings = _settings(config, assignments, actors, types, type_pairs, text_column=text_column, lines=lines)
    documents = Documents(o.source_from(source, settings), dictionary, ner)
    seeds = o.source_from(labeled, settings) if labeled else None
    _print_counts(command.pairs(documents, seeds, out, settings, overwrite, Terminal(brief=True)))
    print(f"\nPairs: {redacted(out)}")


def distant(
    source: Annotated[list[str], o.several("Pairs, as `relex pairs` writes them.", "--input")],
    facts: Annotated[list[str], o.several("A table of head, relation and tail.")],
    out: o.TableOut,
    dictionary: Dictionary = None,
    symmetric: Symmetric = None,
    test_share: Annotated[float, Option(min=0, max=0.9, help="Hold out this share of the entity pairs.")] = 0,
    seed: o.Seed = None,
    config: o.Config = None,
    assignments: o.Set = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Label pairs from a table of known facts, for `relex train --distant`."""
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands import distant as command
    from ray_relex.data.writing import beside
    from ray_relex.storage import Location

    settings = o.settings_from(config, assignments, None, seed=seed, **{"extract.symmetric": symmetric})
    given = o.source_from(source, settings), o.source_from(facts, settings)
    _print_counts(command.distant(*given, dictionary, out, test_share, settings, overwrite, Terminal(brief=True)))
    print(f"\nRows:     {redacted(out)}" + (f"\nHeld out: {beside(Location.of(out), 'test')}" if test_share else ""))


def _settings(
    config: str | None,
    assignments: list[str] | None,
    actors: int | None,
    types: list[str] | None,
    type_pairs: list[str] | None,
    **chosen: Any,
) -> Settings:
    def halves(option: str, values: list[str], sign: str, example: str) -> list[list[str]]:
        if wrong := [value for value in values if value.count(sign) != 1]:
            raise InputError(f"{option} {wrong[0]} needs one {sign}, as in {example}; repeat the option for more")
        return [[half.strip() for half in value.split(sign)] for value in values]

    renamed = halves("--type", types or [], "=", "PER=person")
    if len({old.casefold() for old, _ in renamed}) < len(renamed):
        raise InputError("--type renames one type twice; keep one")
    chosen["types"] = dict(renamed) or None
    chosen["type_pairs"] = type_pairs and halves("--pair", type_pairs, ":", "PER:ORG")
    return o.settings_from(config, assignments, actors=actors, **{f"extract.{k}": v for k, v in chosen.items()})


def _print_counts(counts: Mapping[str, int]) -> None:
    from ray_relex.cli.tables import print_table
    from ray_relex.extraction.pairing import unknown_types_in

    shown = {name: count for name, count in counts.items() if count or name in ("entities", "pairs", "facts")}
    print_table(("", "Count"), ((name.capitalize()[0] + name[1:], f"{count:,}") for name, count in shown.items()))
    if unknown := unknown_types_in(shown):
        print(
            f"Warning: no seed or definition has the type {' or '.join(unknown)}. Such entities are paired with all, "
            "unless definitions name other types. "
            f"Rename a type with --type {unknown[0]}=NEW, or leave it out with --type {unknown[0]}=",
            file=sys.stderr,
        )

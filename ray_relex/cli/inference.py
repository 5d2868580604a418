"""Commands that use a model."""

import json
from typing import Annotated

from typer import Option

from ray_relex.cli import options as o
from ray_relex.errors import redacted


def predict(
    model: o.Model,
    source: o.Input,
    out: o.TableOut,
    actors: o.Actors = None,
    config: o.Config = None,
    assignments: o.Set = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Predict each pair's relation. A large input goes through Ray Data."""
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands.predict import predict

    settings = o.settings_from(config, assignments, actors=actors)
    rows = predict(model, o.source_from(source, settings), out, settings, overwrite, Terminal(brief=True))
    print(f"Wrote {rows:,} predictions to {redacted(out)}")


def evaluate(
    model: o.Model,
    source: o.Input,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with scores from 0 to 1.")] = False,
    per_pair: Annotated[bool, Option("--per-pair", help="Score facts, not sentences: for distant labels.")] = False,
    assignments: o.Set = None,
) -> None:
    """Score a model on labelled rows."""
    from ray_relex.cli.tables import print_pair_scores, print_scores
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands.evaluate import evaluate

    settings = o.settings_from(None, assignments)
    scores = evaluate(model, o.source_from(source, settings), settings, per_pair, Terminal(brief=True))
    if as_json:
        print(json.dumps(scores, indent=2, ensure_ascii=False))
    else:
        (print_pair_scores if per_pair else print_scores)(scores)

"""The command that times models."""

import json
from typing import Annotated, Any

from typer import Option

from ray_relex.cli import options as o


def benchmark(
    model: Annotated[list[str], Option(help="A run's model folder; may be repeated.", metavar="RUN/model")],
    source: o.Input,
    peer: Annotated[
        str | None, Option(help="A marker BERT for the peers to run. Without it, they have no F1.", metavar="RUN/model")
    ] = None,
    rows: Annotated[int, Option(min=1, help="Time this many of the input's first rows.")] = 2000,
    turns: Annotated[int, Option(min=1, help="Each contender keeps its best turn.")] = 3,
    training: Annotated[bool, Option(help="Time training steps too.")] = True,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    assignments: o.Set = None,
) -> None:
    """Time models, from text to labels, beside a marker BERT in ONNX Runtime and in transformers."""
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands import benchmark as run

    settings = o.settings_from(None, assignments)
    plan = run.Plan(list(dict.fromkeys(model)), o.source_from(source, settings), peer, rows, turns, training)
    results = run.benchmark(plan, settings, Terminal())
    if as_json:
        print(json.dumps(results, indent=2))
    else:
        _print(results)


def _print(results: dict[str, Any]) -> None:
    from ray_relex.cli.tables import points, print_table

    def figures(line: dict[str, Any]) -> list[str]:
        return [line["name"], f"{line['pairs_a_second']:,.1f}", f"{line['ratio']:.2f}", f"{line['peak_mib']:,.0f}"]

    def inference(line: dict[str, Any]) -> list[str]:
        note = ""
        if "ceiling" in line:
            note = f"{line['pairs_a_second'] / line['ceiling']:.0%} of {line['ceiling']:,.0f}, the ceiling"
            note += f" at {line['operations_a_second'] / 1e12:.2f} TOPS in {line['numbers']}"
        elif line["tuning"]:
            note = f"batches of {line['tuning'][0]}" + ", one to a core" * line["tuning"][1]
        return [*figures(line), "" if line["micro_f1"] is None else points(line["micro_f1"]), note]

    print("{pairs:,} pairs on {device}, {threads} threads\n".format(**results))
    columns = ("Pairs a second", "To the fastest peer", "Peak MiB")
    print_table(("Text to labels", *columns, "Micro-F1", ""), map(inference, results["inference"]))
    if results["training"]:
        print()
        print_table(("Training, batches of 32", *columns), map(figures, results["training"]))

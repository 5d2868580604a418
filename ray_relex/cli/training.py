"""Commands that make a model. Like all commands, they import their work late, so that `--help` is quick."""

from typing import Annotated

from typer import Option

from ray_relex.cli import options as o
from ray_relex.config.settings import SMALL_ENCODER


def train(
    out: o.RunOut,
    definitions: o.Definitions = None,
    labeled: o.Labeled = None,
    unlabeled: o.Unlabeled = None,
    sampled: o.Sampled = None,
    distant: o.Distant = None,
    dev: o.Dev = None,
    test: o.Test = None,
    method: o.Method = None,
    judge: o.Judge = None,
    judge_url: o.JudgeUrl = None,
    encoder: o.Encoder = None,
    seed: o.Seed = None,
    closed_set: o.ClosedSet = False,
    threshold: Annotated[float | None, Option("--threshold", "-T", help="Algorithm 1's T.")] = None,
    max_candidates: Annotated[int | None, Option("--max-candidates", "-N", help="Algorithm 1's N.")] = None,
    rounds: Annotated[int | None, Option(help="Repeat with the student as teacher. By default, 1.")] = None,
    workers: o.Workers = None,
    tracking_uri: o.TrackingUri = None,
    config: o.Config = None,
    assignments: o.Set = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Train an extractor from definitions or a few labelled rows, and an unlabelled corpus."""
    settings = o.settings_from(
        config,
        assignments,
        method=method,
        judge=judge,
        judge_url=judge_url,
        encoder=encoder,
        seed=seed,
        closed_set=closed_set,
        threshold=threshold,
        max_candidates=max_candidates,
        rounds=rounds,
        workers=workers,
        tracking_uri=tracking_uri,
    )
    scored = {"sampled": sampled, "dev": dev, "test": test}
    sources = o.sources_from(
        settings, definitions=definitions, labeled=labeled, unlabeled=unlabeled, distant=distant, **scored
    )
    from ray_relex.cli.tables import print_run
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands.train import train

    print_run(train(sources, settings, out, overwrite, Terminal()))


def distill(
    model: o.Model,
    unlabeled: Annotated[list[str], o.several("The corpus: a file, a folder or a URI.")],
    out: o.RunOut,
    test: o.Test = None,
    encoder: Annotated[str | None, Option(help=f"By default, {SMALL_ENCODER}.", metavar="NAME|DIR")] = None,
    seed: o.Seed = None,
    workers: o.Workers = None,
    tracking_uri: o.TrackingUri = None,
    config: o.Config = None,
    assignments: o.Set = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Teach a small, fast encoder a model's labels of a corpus."""
    named = {"distill.encoder": encoder, "seed": seed, "workers": workers, "tracking_uri": tracking_uri}
    settings = o.settings_from(config, assignments, None, **named)
    sources = o.sources_from(settings, unlabeled=unlabeled, test=test)
    from ray_relex.cli.tables import print_run
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands.distill import distill

    print_run(distill(model, sources, settings, out, overwrite, Terminal()))


def demo(
    out: Annotated[
        str | None,
        Option(help="By default runs/demo, or ~/relex-demo in a Ray job.", envvar="RELEX_DEMO_OUT"),
    ] = None,
    assignments: o.Set = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Run the whole flow on a small, model-written sample corpus."""
    from ray_relex.cli.tables import print_run
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands.demo import SETTINGS, demo

    print_run(demo(out, o.settings_from(None, assignments, SETTINGS), overwrite, Terminal()))

"""Commands that run or read many trainings."""

from typing import Annotated, get_args

from typer import Argument, Option

from ray_relex.cli import options as o
from ray_relex.config.settings import PAPER_ENCODER, MethodName, PaperTraining, Settings
from ray_relex.errors import InputError, redacted


def tune(
    out: o.RunOut,
    definitions: o.Definitions = None,
    labeled: o.Labeled = None,
    unlabeled: o.Unlabeled = None,
    sampled: o.Sampled = None,
    distant: o.Distant = None,
    dev: o.Dev = None,
    test: o.Test = None,
    space: Annotated[
        str | None, Option(help="Settings to search, in YAML. By default T and N.", metavar="FILE")
    ] = None,
    trials: Annotated[int | None, Option(min=1, help="Let Optuna pick this many points, not a grid.")] = None,
    folds: Annotated[int, Option(min=2, help="Folds of the seeds, where there is no dev set.")] = 4,
    early_stop: Annotated[bool, Option(help="Stop trials that fall behind.")] = True,
    method: o.Method = None,
    judge: o.Judge = None,
    judge_url: o.JudgeUrl = None,
    encoder: o.Encoder = None,
    seed: o.Seed = None,
    closed_set: o.ClosedSet = False,
    workers: o.Workers = None,
    tracking_uri: o.TrackingUri = None,
    config: o.Config = None,
    assignments: o.Set = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Search T, N or any other setting with Ray Tune, then train with the best."""
    settings = o.settings_from(
        config,
        assignments,
        method=method,
        judge=judge,
        judge_url=judge_url,
        encoder=encoder,
        seed=seed,
        closed_set=closed_set,
        workers=workers,
        tracking_uri=tracking_uri,
    )
    scored = {"sampled": sampled, "dev": dev, "test": test}
    sources = o.sources_from(
        settings, definitions=definitions, labeled=labeled, unlabeled=unlabeled, distant=distant, **scored
    )
    from ray_relex.cli.tables import print_run, print_search
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands.tune import Search, tune

    finished = tune(sources, settings, Search(space, trials, folds, early_stop), out, overwrite, Terminal())
    print_search(finished.results["search"])
    print_run(finished)
    print(f"Settings:  {finished.run.place / 'config.yaml'}")


def compare(
    runs: Annotated[list[str], Argument(help="Run folders, or MLflow run ids.", metavar="RUN...")],
    tracking_uri: o.TrackingUri = None,
) -> None:
    """Print MLflow runs side by side, with mean and spread over seeds."""
    from ray_relex.cli.tables import print_table
    from ray_relex.commands import compare as command

    header, *rows = command.compare(runs, tracking_uri)
    print_table(header, rows)


def reproduce(
    out: o.RunOut,
    semeval: Annotated[str | None, Option(help="Holds TRAIN_FILE.TXT and TEST_FILE_FULL.TXT.", metavar="DIR")] = None,
    retacred: Annotated[str | None, Option(help="Holds train.json, dev.json and test.json.", metavar="DIR")] = None,
    methods: Annotated[str | None, Option(help="By default, all nine.", metavar="NAME,NAME")] = None,
    seeds: Annotated[int, Option(min=1, help="Run seeds 1 to this number.")] = 5,
    figures: Annotated[bool, Option(help="Figures 3 and 4; the first takes 14 more students a seed.")] = True,
    encoder: Annotated[str | None, Option(help=f"By default, {PAPER_ENCODER}.", metavar="NAME|DIR")] = None,
    workers: o.Workers = None,
    tracking_uri: o.TrackingUri = None,
    config: o.Config = None,
    assignments: o.Set = None,
) -> None:
    """Run the paper's experiments, and set the results beside its own. A rerun fills what is missing."""
    base = Settings(encoder=PAPER_ENCODER, paper=PaperTraining(best_on_dev=True))
    settings = o.settings_from(config, assignments, base, encoder=encoder, workers=workers, tracking_uri=tracking_uri)
    known = {name: name for name in get_args(MethodName)}
    wanted = [name.strip() for name in methods.split(",")] if methods else list(known)
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"There is no method {unknown[0]!r}; use some of {', '.join(known)}")
    if not (semeval or retacred):
        raise InputError("There is no data to run on; pass --semeval, --retacred or both")
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands import reproduce as command

    readers = ((command.Benchmark.semeval, semeval), (command.Benchmark.retacred, retacred))
    benchmarks = [read(folder) for read, folder in readers if folder]
    chosen = [known[name] for name in wanted]
    print(command.reproduce(benchmarks, chosen, range(1, seeds + 1), figures, settings, out, Terminal()))
    print(f"Results: {redacted(out)}")

"""A search on Ray Tune."""

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler

from ray_relex.config.spaces import Point, Range, Space
from ray_relex.storage import Location

Objective = Callable[[Point], Iterator[float]]
"""Yields a trial's score at each check. It must hold no workers while it yields, as it may be stopped there."""


@dataclass(frozen=True)
class Sampling:
    """Optuna's part: `count` points, starting with the `earlier` ones of an interrupted search."""

    space: Space
    count: int
    earlier: Sequence[Point]
    seed: int


def run_trials(
    objective: Objective,
    points: Sequence[Point] | Sampling,
    checks: int,
    first_stop: int,
    at_once: int,
    scratch: Location,
    on_end: Callable[[Point, bool], None],
) -> None:
    """From check `first_stop` on, the worse half of the trials is stopped. `on_end` is told if one crashed."""
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    sampled = isinstance(points, Sampling)

    def point_of(config: dict[str, Any]) -> Point:
        return dict(config if sampled else config["point"])

    def trial(config: dict[str, Any]) -> None:
        for score in objective(point_of(config)):
            tune.report({"score": score})

    class Ends(tune.Callback):
        def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
            on_end(point_of(trial.config), False)

        def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
            on_end(point_of(trial.config), True)

        def __reduce__(self) -> tuple[type, tuple[()]]:
            # Tune pickles its callbacks for a restore that is never used here, and `on_end` holds open stores.
            return tune.Callback, ()

    tune.Tuner(
        # A trial only directs its workers. If it held a CPU, they could wait for it for ever.
        tune.with_resources(trial, {"cpu": 0, "memory": 1e6}),
        param_space=None if isinstance(points, Sampling) else {"point": tune.grid_search(list(points))},
        tune_config=tune.TuneConfig(
            metric="score",
            mode="max",
            search_alg=_optuna(points) if isinstance(points, Sampling) else None,
            num_samples=points.count if isinstance(points, Sampling) else 1,
            scheduler=ASHAScheduler(max_t=checks, grace_period=first_stop, reduction_factor=2),
            max_concurrent_trials=at_once,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=uuid.uuid4().hex,
            storage_path=scratch.path,
            storage_filesystem=scratch.filesystem,
            callbacks=[Ends()],
            verbose=0,
        ),
    ).fit()
    scratch.delete()


def _optuna(sampling: Sampling) -> Any:
    import optuna
    from ray.tune.search.optuna import OptunaSearch

    def distribution(values: list[Any] | Range) -> Any:
        if not isinstance(values, Range):
            return optuna.distributions.CategoricalDistribution(values)
        if isinstance(values.low, int) and isinstance(values.high, int):
            return optuna.distributions.IntDistribution(values.low, values.high, values.log)
        return optuna.distributions.FloatDistribution(values.low, values.high, values.log)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return OptunaSearch(
        {name: distribution(values) for name, values in sampling.space.items()},
        metric="score",
        mode="max",
        points_to_evaluate=list(sampling.earlier[: sampling.count]),
        # A new seed for each sitting, or the sampler would draw the earlier points again.
        seed=(sampling.seed + len(sampling.earlier)) % 2**32,
    )

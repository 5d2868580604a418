"""Model selection: the teacher, or one of its students. The evidence is always about the student itself."""

from dataclasses import dataclass

import numpy as np

from ray_relex.config.settings import Settings
from ray_relex.learning.evidence import LEAST_AGREEMENT, Evidence, agreement
from ray_relex.selftrain.job import Job, Trained

MANY_SEEDS = 500
_FOLDS = 8
_OF_THE_STUDENT = ("student", "threshold", "max_candidates", "rounds")


@dataclass(frozen=True)
class Validation:
    """Labelled rows that no model learnt, with the probabilities of the teacher and then of each round's student.

    `shares` are the classes' shares in the corpus, where the rows are not a fair sample of it.
    """

    title: str
    gold: np.ndarray
    probabilities: list[np.ndarray]
    shares: np.ndarray | None = None


@dataclass(frozen=True)
class Choice:
    """`number` is 0 for the teacher, and otherwise the student's round. `reason` can follow "because"."""

    number: int
    reason: str
    validation: Validation | None = None
    evidence: Evidence | None = None


def seeds_can_teach_the_encoder(job: Job) -> bool:
    """A few are soon learnt by heart. Where pairs can be unrelated, the teacher's kernel makes as much of many."""
    return job.inputs.labels.negative is None and int(job.inputs.known.vouched.sum()) >= MANY_SEEDS


def why_no_student(job: Job) -> str | None:
    inputs = job.inputs
    if not job.blueprint.method.has_student:
        return f"the method {job.settings.method} trains no student"
    if not inputs.corpus and not seeds_can_teach_the_encoder(job):
        return "there is no corpus to teach a student; to train one, pass --unlabeled"
    if inputs.has_distant_rows and "dev" not in inputs.held_out and not inputs.folds(2, job.settings.seed):
        return (
            "no labelled rows could show that a student is better, so none was trained; to train one, pass --dev, or "
            "--labeled with at least two sentences of each class and of no relation"
        )
    if _has_nothing_to_add(job):
        return (
            "it has learnt most of this corpus from the judge, which leaves a student nothing new; to train one and "
            "compare them, pass --dev"
        )
    return None


def _has_nothing_to_add(job: Job) -> bool:
    """After a judge, the teacher's kernel is as good as a student of the same rows. Whoever sets one up gets it."""
    inputs, settings = job.inputs, job.settings
    judged = inputs.definitions and inputs.labels.negative is not None
    small = inputs.corpus and len(inputs.corpus) <= 2 * settings.corpus.sample
    set_up = any(getattr(settings, name) != getattr(Settings, name) for name in _OF_THE_STUDENT)
    return bool(judged and small and not (set_up or job.held_out or "dev" in inputs.held_out))


def seeds_to_hold_out(job: Job, judge_on_dev: bool) -> tuple[int, ...]:
    """Without a dev set, a part of the seeds takes its place if they are many. A few could not tell, and are needed."""
    if why_no_student(job) or job.settings.method != "auto" or (judge_on_dev and "dev" in job.inputs.held_out):
        return ()
    folds = job.inputs.folds(_FOLDS, job.settings.seed) if job.inputs.known.vouched.sum() >= MANY_SEEDS else ()
    return folds[0] if folds else ()


def select(job: Job, models: list[Trained], judge_on_dev: bool) -> Choice:
    if reason := why_no_student(job):
        return Choice(0, reason)
    if job.settings.method != "auto":
        return Choice(len(models) - 1, "the paper's methods always end with their last student")
    if judge_on_dev and "dev" in job.inputs.held_out:
        return _by_labels(job, _on_dev(job, models))
    if job.held_out:
        return _by_labels(job, _on_held_out(job, models))
    return _by_agreement(job, models) if job.inputs.corpus else Choice(0, "no rows could be held out to compare them")


def _by_labels(job: Job, rows: Validation) -> Choice:
    """A round's student is dropped unless it is as good as the best model so far."""
    predicted = [probabilities.argmax(axis=1) for probabilities in rows.probabilities]

    def weigh(holder: int, challenger: int) -> Evidence:
        return Evidence.weigh(rows.gold, predicted[holder], predicted[challenger], job.inputs.labels, rows.shares)

    best = 0
    for number in range(1, len(predicted)):
        best = number if weigh(best, number).favours_student else best
    evidence = weigh(0, best or -1)
    return Choice(best, f"on {rows.title}, {evidence}{_which(best, len(predicted))}", rows, evidence)


def _by_agreement(job: Job, models: list[Trained]) -> Choice:
    """With no labels to spare, a student is taken unless it has lost what its teacher was surest of."""
    assert models[0].known
    taught, found = models[0].known.probabilities, map(job.on_sample, models[1:])
    kept = [agreement(taught[rows], probabilities.argmax(1), job.inputs.labels) for _, rows, probabilities in found]
    best = max((number for number, share in enumerate(kept, 1) if share >= LEAST_AGREEMENT), default=0)
    return Choice(
        best,
        f"the student keeps {kept[best - 1]:.0%} of the finds that its teacher is surest of, where it must keep "
        f"{LEAST_AGREEMENT:.0%}. To compare their F1, pass --dev{_which(best, len(models))}",
    )


def _which(best: int, models: int) -> str:
    return f"; it is the student of round {best}" * (best > 0 and models > 2)


def _on_dev(job: Job, models: list[Trained]) -> Validation:
    dev = job.inputs.held_out["dev"]
    probabilities = [job.probabilities(model, dev, "dev") for model in models]
    return Validation(f"the {len(dev):,} dev rows", job.inputs.gold(dev), probabilities)


def _on_held_out(job: Job, models: list[Trained]) -> Validation:
    golds, probabilities = zip(*map(job.on_held_out, models), strict=True)
    shares = np.array(models[0].findings["teacher"]["shares"])
    return Validation(f"{len(job.held_out):,} seeds that neither learnt", golds[0], list(probabilities), shares)

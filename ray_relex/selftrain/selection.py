"""Model selection: the teacher, or one of its students."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ray_relex.learning.evidence import Evidence
from ray_relex.selftrain.job import Job, Trained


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


def why_no_student(job: Job) -> str | None:
    if not job.blueprint.method.has_student:
        return f"the method {job.settings.method} trains no student"
    if not job.inputs.corpus:
        return "there is no corpus to teach a student; to train one, pass --unlabeled"
    if (
        job.settings.method == "auto"
        and "dev" not in job.inputs.held_out
        and not job.inputs.folds(2, job.settings.seed)
    ):
        return (
            "no labelled rows could show that a student is better, so none was trained; to train one, pass --dev, or "
            "--labeled with at least two sentences of each class and of no relation"
        )
    return None


def select(job: Job, models: list[Trained], train: Callable[[Job], list[Trained]], judge_on_dev: bool) -> Choice:
    """A round's student is dropped unless it beats the best model so far. `train` makes a rehearsal's models."""
    if reason := why_no_student(job):
        return Choice(0, reason)
    if job.settings.method != "auto":
        return Choice(len(models) - 1, "the paper's methods always end with their last student")
    on_dev = judge_on_dev and "dev" in job.inputs.held_out
    rows = _on_dev(job, models) if on_dev else _rehearse(job, models[0], train)
    predicted = [probabilities.argmax(axis=1) for probabilities in rows.probabilities]

    def weigh(holder: int, challenger: int) -> Evidence:
        return Evidence.weigh(rows.gold, predicted[holder], predicted[challenger], job.inputs.labels, rows.shares)

    best = 0
    for number in range(1, len(predicted)):
        best = number if weigh(best, number).favours_student else best
    evidence = weigh(0, best or -1)
    which = f"; it is the student of round {best}" * (best > 0 and len(models) > 2)
    return Choice(best, f"on {rows.title}, {evidence}{which}", rows, evidence)


def _on_dev(job: Job, models: list[Trained]) -> Validation:
    dev = job.inputs.held_out["dev"]
    probabilities = [job.probabilities(model, dev, "dev") for model in models]
    return Validation(f"the {len(dev):,} dev rows", job.inputs.gold(dev), probabilities)


def _rehearse(job: Job, teacher: Trained, train: Callable[[Job], list[Trained]]) -> Validation:
    """All the models have learnt every seed, so seeds can only judge a second job that never saw them."""
    rehearsal = replace(job, held_out=job.inputs.folds(2, job.settings.seed)[0], rehearsal=True)
    golds, probabilities = zip(*map(rehearsal.on_held_out, train(rehearsal)), strict=True)
    title = f"{len(rehearsal.held_out):,} seeds held out of a rehearsal"
    return Validation(title, golds[0], list(probabilities), np.array(teacher.findings["teacher"]["shares"]))

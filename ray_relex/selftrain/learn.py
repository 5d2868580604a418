"""A whole method: run its flow, then choose the model to deliver."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ray_relex.learning.calibration import fit_temperature, logits_of
from ray_relex.learning.evidence import Evidence
from ray_relex.learning.metrics import score
from ray_relex.model.card import Card
from ray_relex.pipeline.stages import Stage
from ray_relex.pipeline.steps import Model
from ray_relex.selftrain.flow import Flow
from ray_relex.selftrain.inputs import Inputs


@dataclass(frozen=True)
class Outcome:
    """`results` is what a run's `metrics.json` holds."""

    model: Model
    card: Card
    results: dict[str, Any]


@dataclass(frozen=True)
class _Exam:
    """Labelled rows that no model learnt, with the probabilities of the teacher and then of each round's student.

    `shares` are the classes' shares in the corpus, where the rows are not a fair sample of it.
    """

    title: str
    gold: np.ndarray
    probabilities: list[np.ndarray]
    shares: np.ndarray | None = None


def learn(flow: Flow, judge_on_dev: bool = True, delivers: bool = True) -> Outcome:
    """A model that is only scored, and never `delivers`, is not tried in int8."""
    rounds, labels = flow.rounds(), flow.inputs.labels
    models = [flow.teacher, *(student for _, student in rounds)]
    chosen, evidence, exam = len(rounds), None, None
    if not flow.blueprint.method.has_student:
        why = "the method has no student"
    elif not rounds:
        why = "there is no corpus to teach a student"
    elif flow.settings.method != "auto":
        why = "the paper's methods always deliver it"
    elif exam := _on_dev(flow, models) if judge_on_dev and "dev" in flow.inputs.held_out else _rehearse(flow):
        chosen, evidence = _choose(exam, flow.inputs)
        why = f"on {exam.title}, {evidence}"
    else:
        chosen, why = 0, "with no dev set and too few seeds of your own, nothing can show that the student is no worse"
    # The choice is made: only now is the test set looked at.
    shown = {"teacher": 0} | ({"student": chosen or len(rounds)} if rounds else {})
    scores: dict[str, dict[str, Any]] = {role: {} for role in shown}
    temperature = dict.fromkeys(shown, 1.0)
    for role, number in shown.items():
        if exam and number:
            temperature[role] = fit_temperature(logits_of(exam.probabilities[number]), exam.gold, exam.shares)
        if exam and exam.shares is not None:
            scores[role]["rehearsal"] = score(exam.gold, exam.probabilities[number].argmax(axis=1), labels)
        for name in flow.inputs.held_out:
            scores[role][name] = flow.score(models[number], name, temperature[role], delivers and number == chosen)
    delivered = "student" if chosen else "teacher"
    model = flow.as_delivered(models[chosen]) if delivers else Model.of(models[chosen])
    results = {
        "method": flow.settings.method,
        "delivered": delivered,
        "reason": why + (f"; it is round {chosen}'s" if chosen and len(rounds) > 1 else ""),
        "evidence": evidence and asdict(evidence) | {"chance": evidence.chance},
        **{name: scores[delivered][name] for name in flow.inputs.held_out},
        "scores": scores,
        "int8": model.int8_check,
        "teacher": flow.teacher.summary.get("found"),
        "distant": flow.inputs.distant(),
        "rows": flow.inputs.sizes(),
        "rounds": [describe_round(classified) for classified, _ in rounds],
    }
    return Outcome(model, replace(flow.card(), temperature=temperature[delivered]), results)


def seed_folds(inputs: Inputs, count: int, seed: int) -> tuple[tuple[int, ...], ...]:
    """The seeds that each fold holds out."""
    folds = inputs.known.folds(inputs.seeds.column("text"), count, seed, inputs.labels)
    return tuple(tuple(rows.tolist()) for rows in folds)


def _on_dev(flow: Flow, models: list[Stage]) -> _Exam:
    dev = flow.inputs.held_out["dev"]
    probabilities = [flow.probabilities(model, dev, "dev") for model in models]
    return _Exam(f"the {len(dev):,} dev rows", flow.inputs.gold(dev), probabilities)


def _rehearse(flow: Flow) -> _Exam | None:
    """All the models have learnt every seed, so seeds can only judge a second flow that never saw them."""
    halves = seed_folds(flow.inputs, 2, flow.settings.seed)
    if not halves:
        return None
    rehearsal = replace(flow, held_out=halves[0], sample_only=True, prefix="Rehearsal: ")
    models = [rehearsal.teacher, *(student for _, student in rehearsal.rounds())]
    golds, probabilities = zip(*map(rehearsal.on_held_out, models), strict=True)
    shares = np.array(flow.teacher.summary["found"]["shares"])
    return _Exam(f"{len(halves[0]):,} seeds held out of a rehearsal", golds[0], list(probabilities), shares)


def _choose(exam: _Exam, inputs: Inputs) -> tuple[int, Evidence]:
    """The number of the model to deliver, and the evidence. A round is dropped unless it beats the best so far."""
    predicted = [probabilities.argmax(axis=1) for probabilities in exam.probabilities]

    def weigh(holder: int, challenger: int) -> Evidence:
        return Evidence.weigh(exam.gold, predicted[holder], predicted[challenger], inputs.labels, exam.shares)

    best = 0
    for number in range(1, len(predicted)):
        best = number if weigh(best, number).favours_student else best
    return best, weigh(0, best or -1)


def describe_round(classified: Stage) -> dict[str, Any]:
    summary = classified.summary
    return {
        **{name: summary["metrics"][name] for name in ("threshold", "max_candidates", "groups")},
        **{name: summary[name] for name in ("ambiguous_per_class", "examples")},
        "corpus": str(classified.folder / "corpus"),
    }

"""A whole method: run its flow, then choose the model to deliver."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from ray_relex.data.splits import draw_folds
from ray_relex.learning.evidence import Evidence
from ray_relex.learning.metrics import score
from ray_relex.model.card import Card
from ray_relex.workflows.flow import Flow
from ray_relex.workflows.inputs import Inputs
from ray_relex.workflows.stages import Stage


@dataclass(frozen=True)
class Outcome:
    """`results` is what a run's `metrics.json` holds."""

    model: Stage
    card: Card
    results: dict[str, Any]


def learn(flow: Flow, judge_on_dev: bool = True) -> Outcome:
    rounds = flow.rounds()
    models = {"teacher": flow.teacher} | ({"student": rounds[-1][1]} if rounds else {})
    scores: dict[str, dict[str, Any]] = {role: {} for role in models}
    evidence = None
    if not rounds:
        delivered = "teacher"
        why = (
            "there is no corpus to teach a student"
            if flow.blueprint.method.has_student
            else "the method has no student"
        )
    elif flow.settings.method != "auto":
        delivered, why = "student", "the paper's methods always deliver it"
    else:
        evidence, why = (
            _on_dev(flow, models) if judge_on_dev and "dev" in flow.inputs.held_out else _rehearse(flow, scores)
        )
        delivered = "student" if evidence and evidence.favours_student else "teacher"
    # The choice is made: only now is the test set looked at.
    for role, model in models.items():
        scores[role] |= {name: flow.score(model, name) for name in flow.inputs.held_out}
    results = {
        "method": flow.settings.method,
        "delivered": delivered,
        "reason": why,
        "evidence": evidence and asdict(evidence) | {"chance": evidence.chance},
        **{name: scores[delivered][name] for name in flow.inputs.held_out},
        "scores": scores,
        "rows": flow.inputs.sizes(),
        "rounds": [_describe(classified) for classified, _ in rounds],
    }
    return Outcome(models[delivered], flow.card(), results)


def seed_folds(inputs: Inputs, count: int, seed: int) -> tuple[tuple[int, ...], ...]:
    """The seeds that each fold holds out."""
    folds = draw_folds(inputs.gold(inputs.seeds), inputs.seeds.column("text"), count, seed)
    return tuple(tuple(rows.tolist()) for rows in folds)


def _on_dev(flow: Flow, models: dict[str, Stage]) -> tuple[Evidence, str]:
    dev = flow.inputs.held_out["dev"]
    teacher, student = (flow.predictions(model, dev, "dev") for model in models.values())
    evidence = Evidence.weigh(flow.inputs.gold(dev), teacher, student, flow.inputs.labels)
    return evidence, f"on the {evidence.rows:,} dev rows, {evidence}"


def _rehearse(flow: Flow, scores: dict[str, dict[str, Any]]) -> tuple[Evidence | None, str]:
    """Both models have learnt every seed, so seeds can only judge a second flow that never saw them."""
    halves = seed_folds(flow.inputs, 2, flow.settings.seed)
    if not halves:
        return (
            None,
            "with one labelled sentence a class and no dev set, nothing can show that the student is no worse",
        )
    rehearsal = replace(flow, held_out=halves[0], sample_only=True, prefix="Rehearsal: ")
    gold, teacher = rehearsal.on_held_out(rehearsal.teacher)
    _, student = rehearsal.on_held_out(rehearsal.last_model())
    for role, predicted in (("teacher", teacher), ("student", student)):
        scores[role]["rehearsal"] = score(gold, predicted, flow.inputs.labels)
    evidence = Evidence.weigh(gold, teacher, student, flow.inputs.labels)
    return evidence, f"on {evidence.rows:,} seeds held out of a rehearsal, {evidence}"


def _describe(classified: Stage) -> dict[str, Any]:
    summary = classified.summary
    return {
        **{name: summary["metrics"][name] for name in ("threshold", "max_candidates", "groups")},
        **{name: summary[name] for name in ("ambiguous_per_class", "examples")},
        "corpus": str(classified.folder / "corpus"),
    }

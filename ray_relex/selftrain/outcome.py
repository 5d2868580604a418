"""The selected model, calibrated and scored, with all that `metrics.json` says of it."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ray_relex.learning.calibration import fit_temperature, logits_of
from ray_relex.learning.metrics import score
from ray_relex.pipeline.run import Outcome
from ray_relex.selftrain.job import Job, Trained
from ray_relex.selftrain.rounds import card_for
from ray_relex.selftrain.selection import Choice
from ray_relex.selftrain.teachers import teacher_for


def describe(job: Job, models: list[Trained], choice: Choice, for_use: bool) -> Outcome:
    first, rows = models[0], choice.validation
    final = job.in_int8(models[choice.number]) if for_use else models[choice.number]
    scores: dict[str, dict[str, Any]] = {}
    temperatures: dict[str, float] = {}
    for number in dict.fromkeys([0, choice.number or len(models) - 1]):
        model = final if number == choice.number else models[number]
        temperature, by_set = 1.0, {}
        if rows and number:  # The teacher has calibrated itself.
            temperature = fit_temperature(logits_of(rows.probabilities[number]), rows.gold, rows.shares)
        if rows and rows.shares is not None:
            by_set["rehearsal"] = score(rows.gold, rows.probabilities[number].argmax(axis=1), job.inputs.labels)
        scores[model.role] = by_set | {name: job.score(model, name, temperature) for name in job.inputs.held_out}
        temperatures[model.role] = temperature
    results = {
        "method": job.settings.method,
        "delivered": final.role,
        "reason": choice.reason,
        "evidence": choice.evidence and asdict(choice.evidence) | {"chance": choice.evidence.chance},
        **{name: scores[final.role][name] for name in job.inputs.held_out},
        "scores": scores,
        "int8": final.model.int8_check,
        **({"teacher": None, "distant": None} | first.findings),
        "rows": job.inputs.sizes(),
        "rounds": [model.pool.describe() for model in models if model.pool],
    }
    teacher = teacher_for(job.blueprint.method, job.inputs.has_distant_rows)
    card = card_for(job, teacher, first.known.probabilities if first.known else np.zeros(0))
    return Outcome(final.model, replace(card, temperature=temperatures[final.role]), results)

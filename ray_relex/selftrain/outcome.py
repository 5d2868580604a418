"""The selected model, calibrated and scored, with all that `metrics.json` says of it."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ray_relex.data.schema import PAIR
from ray_relex.learning import review
from ray_relex.learning.calibration import at_temperature, fit_temperature, logits_of, matched_temperature
from ray_relex.pipeline.run import Outcome
from ray_relex.selftrain.job import Job, Trained
from ray_relex.selftrain.rounds import card_for
from ray_relex.selftrain.selection import Choice
from ray_relex.selftrain.teachers import teacher_of


def describe(job: Job, models: list[Trained], choice: Choice, judge_on_dev: bool, for_use: bool) -> Outcome:
    first, rows = models[0], choice.validation
    final = job.in_int8(models[choice.number]) if for_use else models[choice.number]
    dev = job.inputs.held_out.get("dev") if judge_on_dev else None
    by_judge = first.findings.get("teacher", {}).get("temperature", 1.0)
    scores: dict[str, dict[str, Any]] = {}
    temperatures: dict[str, float] = {}
    for number in dict.fromkeys([0, choice.number or len(models) - 1]):
        model = final if number == choice.number else models[number]
        temperature = by_judge
        if dev:
            temperature = fit_temperature(logits_of(job.probabilities(model, dev, "dev")), job.inputs.gold(dev))
        elif rows and number:  # The teacher has set its own.
            temperature = fit_temperature(logits_of(rows.probabilities[number]), rows.gold, rows.shares)
        elif first.known and number:  # A student of hard labels is far surer than its teacher.
            _, places, probabilities = job.on_sample(models[number])
            temperature = matched_temperature(
                probabilities, at_temperature(first.known.probabilities[places], by_judge)
            )
        scores[model.role] = {name: job.score(model, name, temperature) for name in job.inputs.held_out}
        temperatures[model.role] = temperature
    results = {
        "method": job.settings.method,
        "delivered": final.role,
        "reason": choice.reason,
        "evidence": choice.evidence and asdict(choice.evidence) | {"chance": choice.evidence.chance},
        **{name: scores[final.role][name] for name in job.inputs.held_out},
        "scores": scores,
        "calibrated": bool(dev),
        "review": _review(job, first, models[choice.number], temperatures[final.role]) if for_use else None,
        "int8": final.model.int8_check,
        **({"teacher": None, "distant": None, "judge": None} | first.findings),
        "rows": job.inputs.sizes(),
        "rounds": [model.pool.describe() for model in models if model.pool],
    }
    teacher = teacher_of(job)
    card = card_for(job, teacher, first.known.probabilities if first.known else np.zeros(0))
    return Outcome(final.model, replace(card, temperature=temperatures[final.role]), results)


def _review(job: Job, teacher: Trained, chosen: Trained, temperature: float) -> dict[str, Any]:
    inputs, labels = job.inputs, job.inputs.labels
    found: dict[str, Any] = {"rows": 0, "found": {}, "confused": [], "suspect_seeds": []}
    if teacher.held_out is not None:
        seeds = pa.concat_tables(inputs.seeds.tables(PAIR))
        found["suspect_seeds"] = review.suspects(seeds, teacher.seed_labels, teacher.held_out, labels)
    if inputs.corpus:
        sample, _, probabilities = job.on_sample(chosen)
        probabilities = at_temperature(probabilities, temperature)
        finds = review.finds(pa.concat_tables(sample.tables(PAIR)), probabilities, labels)
        found |= {"rows": len(sample), "found": finds, "confused": review.confusions(probabilities, labels)}
    return found

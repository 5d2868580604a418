"""The grid that a search tries unless it is given one."""

import numpy as np

from ray_relex.config.spaces import Space
from ray_relex.selftrain.job import Job
from ray_relex.selftrain.teachers import teacher_of

_CONFIDENT_SHARES = (0.9, 0.65, 0.4)
_OTHER_THRESHOLDS = 2
_LEAST_GAP = 0.05


def default_space(job: Job) -> Space:
    """The T and N that `train` would use, and others. Values of T come from the teacher's own confidences."""
    teacher = teacher_of(job)
    fitted = teacher.fit(job)
    probabilities = fitted.known.probabilities if fitted.known else job.probabilities(fitted, job.sample()[0], "sample")
    others = other_thresholds(probabilities.max(axis=1), teacher.threshold(job.settings, probabilities))
    sizes = {job.settings.max_candidates or job.card.max_candidates, *(n for n in (2, 3) if n < len(job.inputs.labels))}
    return {"threshold": [job.settings.threshold, *others], "max_candidates": sorted(sizes)}


def other_thresholds(confidences: np.ndarray, usual: float) -> list[float]:
    """Values of T under which the share of confident rows differs from that under the `usual`, and from each other."""
    shares, found = [float((confidences > usual).mean())], []
    for wanted in sorted(_CONFIDENT_SHARES, key=lambda share: -abs(share - shares[0])):
        threshold = round(float(np.quantile(confidences, 1 - wanted)), 6)
        share = float((confidences > threshold).mean())
        if threshold < 1 and all(abs(share - other) >= _LEAST_GAP for other in shares):
            shares.append(share)
            found.append(threshold)
    return sorted(found[:_OTHER_THRESHOLDS])

"""Whether a model may run in int8, judged on the run's own text."""

from typing import Any

import numpy as np
import pyarrow as pa
import torch

from ray_relex.model import int8
from ray_relex.model.hardware import uses_int8
from ray_relex.model.network import Network
from ray_relex.storage import Location

ROWS, LEAST_ROWS = 1200, 300
NEEDED_AGREEMENT = 0.98
LEAST_COMPARED = 50  # On fewer, a single row is more than the disagreement that is allowed.
_WATCHED_SHARE = 1 / 6
_CPU = torch.device("cpu")


def check_int8(model: Location, table: pa.Table, out: Location) -> dict[str, Any]:
    """Take the ranges from some rows and compare labels on the others. If they agree, write the ranges to `out`.

    Rows that both call no relation are left out, as F1 leaves them out. The result has `used` and, if that is false,
    the `reason` in words. It has `agreement` and `rows` only if enough rows were compared.
    """
    if not uses_int8(_CPU, "auto"):
        return {"used": False, "reason": "the CPU that ran the check has no int8 instructions (VNNI or AMX)"}
    exact = Network.load(model).for_inference(_CPU, "auto")
    if not int8.fits(exact.encoder.model.config):
        return {"used": False, "reason": "int8 needs a BERT, RoBERTa or XLM-RoBERTa encoder with GELU"}
    order = np.random.default_rng(0).permutation(len(table))
    watched, compared = map(table.take, np.split(order, [int(_WATCHED_SHARE * len(table))]))
    if len(compared) < LEAST_COMPARED:
        return {"used": False, "reason": f"the corpus has only {len(table)} rows, too few to check it on"}
    with int8.watching(exact.encoder.model.encoder.layer) as ranges:
        exact.run(watched)
    before = exact.run(compared).argmax(1)
    after = Network.load(model).for_inference(_CPU, "auto", ranges).run(compared).argmax(1)
    same = (before == after)[(before != after) | (before != exact.card.labels.negative)]
    if len(same) < LEAST_COMPARED:
        found = f"the model found a relation in {len(same)} of {len(compared):,} sampled rows"
        return {"used": False, "reason": f"{found}, and the check needs {LEAST_COMPARED}"}
    measured = {"agreement": float(same.mean()), "rows": len(same)}
    if same.mean() < NEEDED_AGREEMENT:
        found = f"it changed {(~same).sum()} of {len(same):,} sampled labels"
        return {"used": False, **measured, "reason": f"{found}, and at most {1 - NEEDED_AGREEMENT:.0%} may change"}
    int8.write(ranges, out)
    return {"used": True, **measured}

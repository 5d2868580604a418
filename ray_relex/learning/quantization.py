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
_WATCHED_SHARE = 1 / 6
_CPU = torch.device("cpu")


def check_int8(model: Location, table: pa.Table, out: Location) -> dict[str, Any]:
    """Take the ranges from some rows and compare labels on the others. If they agree, write the ranges to `out`.

    Rows that both call no relation are left out, as F1 leaves them out.
    """
    exact = Network.load(model).for_inference(_CPU, "auto")
    if not (uses_int8(_CPU, "auto") and int8.fits(exact.encoder.model.config)):
        return {"used": False}
    order = np.random.default_rng(0).permutation(len(table))
    watched, compared = map(table.take, np.split(order, [int(_WATCHED_SHARE * len(table))]))
    with int8.watching(exact.encoder.model.encoder.layer) as ranges:
        exact.run(watched)
    before = exact.run(compared).argmax(1)
    rounded = Network.load(model).for_inference(_CPU, "auto", ranges)
    after = rounded.run(compared).argmax(1)
    counted = (before != after) | (before != exact.card.labels.negative)
    agreement = float((before == after)[counted].mean()) if counted.any() else 0.0
    if used := agreement >= NEEDED_AGREEMENT:
        int8.write(ranges, out)
    return {"used": used, "agreement": agreement, "rows": int(counted.sum())}

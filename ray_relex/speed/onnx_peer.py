"""A marker BERT in ONNX Runtime with int8. It imports no torch, so that its memory is its own."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from safetensors.numpy import load_file

from ray_relex.data.schema import Record
from ray_relex.speed.marking import Marker, Padded, in_order


class Onnx:
    """A tuning is a batch size, and whether each core takes its own batches."""

    def __init__(self, model: Path, graph: Path, threads: int) -> None:
        onnxruntime.disable_telemetry_events()
        self._marker, self._head = Marker(model), load_file(model / "head.safetensors")
        self._graph, self._threads = graph, threads
        self._sessions: dict[bool, Any] = {}
        self.tunings = [(size, apart) for apart in (False, True) for size in (8, 16, 32)]

    def __call__(self, rows: Sequence[Record], tuning: tuple[int, bool]) -> np.ndarray:
        size, apart = tuning
        if apart not in self._sessions:
            self._sessions.clear()
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1 if apart else self._threads
            self._sessions[apart] = onnxruntime.InferenceSession(self._graph, options, ["CPUExecutionProvider"])
        batches = self._marker.batches(rows, size)
        with ThreadPoolExecutor(self._threads if apart else 1) as pool:
            return in_order(batches, list(pool.map(lambda batch: self._label(self._sessions[apart], batch), batches)))

    def _label(self, session: Any, batch: Padded) -> np.ndarray:
        ids, head = batch.ids.astype(np.int32), self._head
        (states,) = session.run(None, {"ids": ids, "types": np.zeros_like(ids), "mask": batch.mask.astype(np.int32)})
        markers = states[np.arange(len(ids))[:, None], batch.opening].reshape(len(ids), -1)
        if "hidden.0.weight" in head:
            markers = np.tanh(markers @ head["hidden.0.weight"].T + head["hidden.0.bias"])
        return np.asarray((markers @ head["linear.weight"].T + head["linear.bias"]).argmax(1))

"""An Arrow column of strings as NumPy arrays, to work on all its characters at once."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa


class Texts:
    """`points` are the code points of all the strings, and string `n` has those from `edges[n]` to `edges[n + 1]`."""

    def __init__(self, strings: pa.Array | pa.ChunkedArray) -> None:
        self.strings = strings.combine_chunks() if isinstance(strings, pa.ChunkedArray) else strings
        _, offsets, content = self.strings.buffers()
        edges = np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * self.strings.offset).astype(np.int64)
        self._bytes = np.frombuffer(content or b"", np.uint8)[edges[0] : edges[-1]]
        self.points: np.ndarray = self._bytes
        self.edges = edges - edges[0]
        self._starts: np.ndarray | None = None
        if self._bytes.max(initial=0) >= 0x80:
            self.points = np.frombuffer(self._bytes.tobytes().decode().encode("utf-32-le"), np.uint32)
            self._starts = np.append(np.flatnonzero(self._bytes & 0xC0 != 0x80), len(self._bytes))
            self.edges = np.searchsorted(self._starts, self.edges)
        self.lengths = np.diff(self.edges)

    def test(self, places: np.ndarray, predicate: Callable[[str], bool]) -> np.ndarray:
        """The predicate of the character at one place in each string, or false where there is none."""
        inside = (places >= 0) & (places < self.lengths)
        points = self.points[(self.edges[:-1] + places)[inside]]
        verdicts = np.bincount(points).astype(bool)
        verdicts[verdicts] = [predicate(chr(point)) for point in np.flatnonzero(verdicts).tolist()]
        inside[inside] = verdicts[points]
        return np.asarray(inside)

    def slices(self, starts: np.ndarray, ends: np.ndarray) -> pa.Array:
        """One piece of each string."""
        edges = self._in_bytes(np.column_stack([starts, ends]) + self.edges[:-1, None]).ravel()
        return strings_of(self._bytes, edges).take(np.arange(0, len(edges), 2))

    def without(self, places: np.ndarray) -> pa.Array:
        """The strings without the ASCII characters at these rising places of `points`."""
        dropped, edges = self._in_bytes(places), self._in_bytes(self.edges)
        return strings_of(np.delete(self._bytes, dropped), edges - np.searchsorted(dropped, edges))

    def _in_bytes(self, places: np.ndarray) -> np.ndarray:
        return places if self._starts is None else self._starts[places]


def strings_of(content: bytes | np.ndarray, edges: np.ndarray) -> pa.Array:
    """The pieces between these places, without a copy."""
    return pa.StringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges.astype(np.int32)), pa.py_buffer(content))

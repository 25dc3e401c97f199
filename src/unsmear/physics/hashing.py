"""Per-event checksums, and Gaussian noise that is a pure function of a key."""

from collections.abc import Iterable

import numba
import numpy as np

from unsmear.physics.ragged import Array, Ragged


@numba.njit(cache=True, inline="always")
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    """One round of SplitMix64 (Steele, Lea and Flood, 2014)."""
    z = (state ^ value) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@numba.njit(cache=True, nogil=True)
def _fold(state: Array, offsets: Array, bits: Array) -> None:
    for event in range(len(state)):
        value = _mix(state[event], np.uint64(offsets[event + 1] - offsets[event]))
        for i in range(offsets[event], offsets[event + 1]):
            value = _mix(value, bits[i])
        state[event] = value


def checksum(n_rows: int, values: Iterable[Array | Ragged]) -> Array:
    """One uint64 a row from arrays of one value a row and Raggeds of one list a row.

    Floats count by their float32 bits. Stored friends depend on this function: never change it.
    """
    state = np.zeros(n_rows, np.uint64)
    for item in values:
        rows = item if isinstance(item, Ragged) else Ragged(np.arange(n_rows + 1), {"": item})
        for name in sorted(rows.columns):
            column = rows[name]
            bits = column.astype(np.float32).view(np.uint32) if column.dtype.kind == "f" else column
            _fold(state, rows.offsets, bits.astype(np.uint64))
    return state


@numba.njit(cache=True, nogil=True)
def keyed_normal(keys: Array, draw: int, width: int) -> Array:
    """Standard normals (keys, width) that depend only on the key and the number of the draw."""
    noise = np.empty((len(keys), width + width % 2), np.float32)
    for i in range(len(keys)):
        state = _mix(_mix(keys[i], np.uint64(0)), np.uint64(draw))
        for j in range(0, width, 2):  # Box-Muller on the two halves of one hash
            bits = _mix(state, np.uint64(j))
            radius = np.sqrt(np.float32(-2) * np.log(np.float32(((bits >> 32) + 0.5) / 2**32)))
            angle = np.float32(2 * np.pi / 2**32 * (bits & 0xFFFFFFFF))
            noise[i, j], noise[i, j + 1] = radius * np.cos(angle), radius * np.sin(angle)
    return noise[:, :width]

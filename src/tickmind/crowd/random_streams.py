"""Random streams. A number depends only on its key and its purpose, so the order of work changes no result."""

from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.integer]


def random_bits(keys: Keys, *purpose: object) -> NDArray[np.uint64]:
    """64 bits for each key: SplitMix64, on a stream that the purpose picks."""
    stream = int.from_bytes(blake2b(ascii(purpose).encode(), digest_size=8).digest())
    bits = keys.astype(np.uint64)
    bits *= 0x9E3779B97F4A7C15
    bits += stream
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> shift
        bits *= factor
    bits ^= bits >> 31
    return bits


def uniform(keys: Keys, *purpose: object) -> NDArray[np.float64]:
    """From 0 to below 1."""
    return (random_bits(keys, *purpose) >> np.uint64(11)) * 2.0**-53


def draw(shares: NDArray[np.float64], uniforms: NDArray[np.float64]) -> NDArray[np.intp]:
    """For each row of probabilities, the column that its uniform number falls in. One of 0 is never drawn."""
    ends = shares.cumsum(axis=1)
    return np.asarray((ends <= uniforms[:, None] * ends[:, -1:]).sum(axis=1), np.intp)

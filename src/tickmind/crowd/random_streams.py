"""Random streams. A number depends only on its key and its purpose, so the order of work changes no result."""

from functools import lru_cache, partial
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.integer]

_operand = partial(np.array, dtype=np.uint64)  # NumPy takes an array twice as fast as a number
_STEP, _LAST_SHIFT, _SPARE_BITS = map(_operand, (0x9E3779B97F4A7C15, 31, 11))
_MIXING = (_operand(30), _operand(0xBF58476D1CE4E5B9)), (_operand(27), _operand(0x94D049BB133111EB))


def random_bits(keys: Keys, *purpose: object) -> NDArray[np.uint64]:
    """64 bits for each key: SplitMix64, on a stream that the purpose picks."""
    bits = keys.astype(np.uint64)
    bits *= _STEP
    bits += _stream(ascii(purpose))
    for shift, factor in _MIXING:
        bits ^= bits >> shift
        bits *= factor
    bits ^= bits >> _LAST_SHIFT
    return bits


def uniform(keys: Keys, *purpose: object) -> NDArray[np.float64]:
    """From 0 to below 1."""
    bits = random_bits(keys, *purpose)
    bits >>= _SPARE_BITS
    return np.asarray(bits.view(np.int64) * 2.0**-53)  # signed numbers become floats several times as fast


@lru_cache(maxsize=4096)
def _stream(purpose: str) -> NDArray[np.uint64]:
    return np.array(int.from_bytes(blake2b(purpose.encode(), digest_size=8).digest()), np.uint64)


def draw(shares: NDArray[np.float64], uniforms: NDArray[np.float64]) -> NDArray[np.intp]:
    """For each row of probabilities, the column that its uniform number falls in. One of 0 is never drawn."""
    ends = shares.cumsum(axis=1)
    return np.asarray((ends <= uniforms[:, None] * ends[:, -1:]).sum(axis=1), np.intp)

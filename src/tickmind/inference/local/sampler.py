"""From logits to a token."""

from collections.abc import Callable

import numpy as np

from tickmind.inference.local.network import Logits
from tickmind.inference.speech import Sampling

_NEGLIGIBLE = 18.0  # below the best, in logits: fifty thousand such tokens share under a thousandth
_CANDIDATES, _NEARLY = 64, 3.0


class TokenSampler:
    """It draws one random number for each token, so drafts change no result."""

    def __init__(self, sampling: Sampling) -> None:
        self._sampling, self._rng = sampling, np.random.default_rng(sampling.seed)

    def pick(self, logits: Logits, allows: Callable[[int], bool] = lambda _: True) -> int | None:
        """`None` if no token that is nearly as likely as the best is allowed."""
        draw = self._rng.random()
        if allows(token := self._pick(logits, draw)):
            return token
        likeliest = np.argpartition(-logits, min(_CANDIDATES, len(logits) - 1))[:_CANDIDATES]
        allowed = sorted(filter(allows, map(int, likeliest[logits[likeliest] >= logits.max() - _NEARLY])))
        return allowed[self._pick(logits[allowed], draw)] if allowed else None

    def _pick(self, logits: Logits, draw: float) -> int:
        best, temperature = int(logits.argmax()), self._sampling.temperature
        if not temperature:
            return best
        tokens = np.flatnonzero(logits >= logits[best] - _NEGLIGIBLE * temperature)
        tokens = tokens[(-logits[tokens]).argsort()]
        ends = np.exp((logits[tokens] - logits[best]).astype(float) / temperature).cumsum()
        ends = ends[: ends.searchsorted((self._sampling.top_p or 1.0) * ends[-1]) + 1]
        return int(tokens[ends.searchsorted(draw * ends[-1])])

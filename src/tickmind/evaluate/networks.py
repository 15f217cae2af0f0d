"""Two networks that serve only to compare with: the checkpoint in NumPy, and a conversion on MLX."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.reference import last_states
from tickmind.convert.tree import Tree
from tickmind.errors import ModelError
from tickmind.inference.local.network import Logits, TokenFeed, TokenNetwork


class ReferenceNetwork(TokenNetwork):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint.shape.context_tokens)
        self._checkpoint = checkpoint

    def _logits(self, feeds: Sequence[TokenFeed], keep: bool) -> list[Logits]:
        return [self._one(*feed) for feed in feeds]

    def _one(self, past: list[int], tree: Tree, rows: Sequence[int]) -> Logits:
        whole = Tree()
        whole.add(past)
        for token, parent in zip(tree.tokens, tree.parents, strict=True):
            whole.add([token], len(past) + parent)
        states = last_states(self._checkpoint, [whole], lambda: None)[len(past) + np.array(rows)]
        return np.asarray(states @ self._checkpoint.tensor(self._checkpoint.shape.head).T)


class MlxNetwork(TokenNetwork):
    def __init__(self, folder: Path, context_tokens: int) -> None:
        if not find_spec("mlx_lm"):
            raise ModelError('only MLX can run it; install mlx-lm, and on Linux "mlx[cpu]" too')
        from mlx_lm.utils import load_model

        super().__init__(context_tokens)
        self._model, _ = load_model(folder)

    def _logits(self, feeds: Sequence[TokenFeed], keep: bool) -> list[Logits]:
        return [self._one(*feed) for feed in feeds]

    def _one(self, past: list[int], tree: Tree, rows: Sequence[int]) -> Logits:
        """Branch by branch, each from where it leaves the last."""
        import mlx.core as mlx
        from mlx_lm.models.cache import make_prompt_cache, trim_prompt_cache

        cache, known, last = make_prompt_cache(self._model), dict[int, Logits](), list[int]()
        for leaf in tree.leaves():
            path = [*range(-len(past), 0), *tree.path(leaf)]
            shared = len(set(path) & set(last))
            trim_prompt_cache(cache, len(last) - shared)
            tokens = [past[node] if node < 0 else tree.tokens[node] for node in path[shared:]]
            logits = np.array(self._model(mlx.array([tokens]), cache=cache)[0].astype(mlx.float32))
            known, last = known | dict(zip(path[shared:], logits, strict=True)), path
        return np.array([known[row] for row in rows])

"""The checkpoint itself, computed in NumPy at 32 bits. It holds one layer at a time, so any size fits."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit, softmax

from tickmind.convert.checkpoint import Checkpoint, Floats
from tickmind.convert.shape import EMBEDDING, Shape
from tickmind.convert.tree import Tree

Matrices = Callable[[Floats, Sequence[str]], Sequence[Floats]]
"""Gives the matrices of those names, which are about to take that input."""


def last_states(
    checkpoint: Checkpoint, trees: Sequence[Tree], layer_done: Callable[[], object], matrices: Matrices | None = None
) -> Floats:
    """For each node of each tree, what the head turns into logits."""
    shape, tensor = checkpoint.shape, checkpoint.tensor

    def normed(x: Floats, name: str) -> Floats:
        size = np.sqrt(np.square(x).mean(-1, keepdims=True) + np.float32(shape.norm_epsilon))
        return np.asarray(x / size * tensor(f"{name}.weight"))

    def project(x: Floats, stem: str, *parts: str) -> list[Floats]:
        names = [f"{stem}.{part}_proj.weight" for part in parts]
        return [x @ matrix.T for matrix in (matrices(x, names) if matrices else map(tensor, names))]

    x = tensor(EMBEDDING)[[token for tree in trees for token in tree.tokens]]
    angles = np.array([depth for tree in trees for depth in tree.depths], np.float32)[:, None, None] * shape.turns()
    for layer in range(shape.layers):
        name = f"model.layers.{layer}"
        heads = []
        projected = project(normed(x, f"{name}.input_layernorm"), f"{name}.self_attn", *"qkv")
        for part, y in zip("qkv", projected, strict=True):
            y = y + tensor(f"{name}.self_attn.{part}_proj.bias") if shape.has_biases else y
            y = y.reshape(len(y), -1, shape.head_size)
            if part != "v" and layer not in shape.unrotated:
                y = _rotated(normed(y, f"{name}.self_attn.{part}_norm") if shape.norms_heads else y, angles)
            heads.append(y)
        x += project(_attend(shape, trees, *heads), f"{name}.self_attn", "o")[0]
        gate, up = project(normed(x, f"{name}.post_attention_layernorm"), f"{name}.mlp", "gate", "up")
        up *= gate
        up *= expit(gate, out=gate)
        x += project(up, f"{name}.mlp", "down")[0]
        layer_done()
    return normed(x, "model.norm")


def _rotated(x: Floats, angles: Floats) -> Floats:
    (first, second), cos, sin = np.split(x, 2, -1), np.cos(angles), np.sin(angles)
    return np.concatenate((first * cos - second * sin, second * cos + first * sin), -1)


def _attend(shape: Shape, trees: Sequence[Tree], *queries_keys_values: Floats) -> Floats:
    mixed, start = [], 0
    for tree in trees:
        own = slice(start, start := start + len(tree))
        query, key, value = (
            y[own].reshape(len(tree), shape.kv_heads, -1, shape.head_size).transpose(1, 2, 0, 3)
            for y in queries_keys_values
        )
        scores = query @ key.swapaxes(2, 3) * np.float32(shape.head_size**-0.5)
        shares = softmax(np.where(tree.visibility(), scores, -np.inf), axis=-1)
        mixed.append((shares @ value).transpose(2, 0, 1, 3).reshape(len(tree), -1))
    return np.concatenate(mixed)

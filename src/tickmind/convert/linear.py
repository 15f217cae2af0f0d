"""Matrix products at each precision. They are nine tenths of a model's time.

At 8 bits both sides are integers, with one scale a token and one an output. That runs on the runtime's plain integer
kernel, which on AVX2 is over twice as fast as `MatMulNBits` with its scale for every 32 weights. So few scales would
let a language model's rare, huge values drown the rest, so two steps that leave the product as it was come first:

1. Each input is divided, and its weights multiplied, by a factor that makes the two about equally large.
2. Both sides are turned by the same Hadamard matrix, block by block, which spreads a peak over its whole block.
"""

import math

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from scipy.linalg import hadamard

from tickmind.convert.blocks import grouped, pack
from tickmind.convert.checkpoint import Floats
from tickmind.convert.graph import Graph
from tickmind.convert.transformer import Typical
from tickmind.convert.weights import ExportWeights

_TURNED = 128
_TINY = np.float32(1e-12)


class Floating:
    def __init__(self, graph: Graph, weights: ExportWeights) -> None:
        self._graph, self._tensor, self._half = graph, weights.checkpoint.tensor, weights.precision == "fp16"

    def project(self, x: str, typical: Typical, *names: str) -> list[str]:
        graph = self._graph
        if not self._half:
            return [graph.op("MatMul", x, graph.constant(self._tensor(name).T)) for name in names]
        x = graph.op("Cast", x, to=TensorProto.FLOAT16)
        products = (graph.op("MatMul", x, graph.constant(self._tensor(name).astype(np.float16).T)) for name in names)
        return [graph.op("Cast", product, to=TensorProto.FLOAT) for product in products]


class Int4:
    """The runtime holds each scale three times over, so at one for 32 weights they would take 0.6 GB of the 1.7B."""

    def __init__(self, graph: Graph, weights: ExportWeights) -> None:
        self._graph, self._weights = graph, weights

    def project(self, x: str, typical: Typical, *names: str) -> list[str]:
        graph, products = self._graph, []
        for levels, scales in (grouped(self._weights.blocks(name)) for name in names):
            operands = x, graph.constant(pack(levels)), graph.constant(scales.astype(np.float32))
            sizes = {"N": len(levels), "K": levels[0].size, "bits": 4, "block_size": levels.shape[2]}
            products.append(
                graph.op("MatMulNBits", *operands, name=None, accuracy_level=4, domain="com.microsoft", **sizes)
            )
        return products


class Int8:
    """Its weights are unsigned, which is right on every CPU. See `signs`."""

    def __init__(self, graph: Graph, weights: ExportWeights) -> None:
        self._graph, self._tensor = graph, weights.checkpoint.tensor
        self._zero, self._weight_zero = graph.constant(np.uint8(128)), graph.constant(np.uint8(128))
        self._step = graph.constant(np.float32(1 / 127))

    def project(self, x: str, typical: Typical, *names: str) -> list[str]:
        graph, sizes, matrices = self._graph, typical(), [self._tensor(name) for name in names]
        width = len(sizes)
        weight_sizes = np.sqrt(sum(np.einsum("oi,oi->i", weights, weights) for weights in matrices))
        factors = np.sqrt(_floored(sizes) / _floored(weight_sizes))
        block = math.gcd(width, _TURNED)
        turn = (hadamard(block) / math.sqrt(block)).astype(np.float32)

        x = graph.reshape(graph.op("Mul", x, graph.constant(1 / factors)), -1, block)
        x = graph.reshape(graph.op("MatMul", x, graph.constant(turn)), -1, width)
        peak = graph.op("Max", graph.op("ReduceMax", graph.op("Abs", x), graph.integers(1)), graph.constant(_TINY))
        levels = graph.op("QuantizeLinear", graph.op("Div", x, peak), self._step, self._zero)
        joined = [
            _quantise(((weights * factors).reshape(-1, block) @ turn).reshape(weights.shape)) for weights in matrices
        ]
        integers, scales = map(np.concatenate, zip(*joined, strict=True))
        operands = levels, graph.constant(integers.T), self._step, graph.constant(scales), self._zero, self._weight_zero
        product = graph.op("Mul", graph.op("MatMulIntegerToFloat", *operands, domain="com.microsoft"), peak)
        if len(matrices) == 1:
            return [product]
        widths = graph.integers(*map(len, matrices))
        return graph.op_with_outputs("Split", [product, widths], [None] * len(matrices), axis=1)


def _floored(sizes: Floats) -> Floats:
    return np.asarray(np.maximum(sizes, sizes.mean() / 100 + _TINY), np.float32)


def _quantise(weights: Floats) -> tuple[NDArray[np.uint8], Floats]:
    """Overwrites its argument."""
    scales = np.maximum(np.maximum(weights.max(axis=1), -weights.min(axis=1)), _TINY) / 127
    weights *= 1 / scales[:, None]
    weights += 128.5
    return weights.astype(np.uint8), scales

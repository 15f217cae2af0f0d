"""Writing an ONNX graph node by node."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

_ALIGNMENT_BYTES = 65_536  # the runtime maps a tensor only from a boundary, and Windows has the coarsest
_INLINE_BYTES = 1024

Signature = Mapping[str, tuple[int, Sequence[int | str]]]
"""Each value's element type and shape."""


class Graph:
    """Large constants are streamed to `weights`, a file beside the graph's own, if there is one."""

    def __init__(self, *, opsets: Mapping[str, int], ir_version: int, weights: BinaryIO | None = None) -> None:
        self._opsets, self._ir_version, self._weights = opsets, ir_version, weights
        self._nodes: list[NodeProto] = []
        self._tensors: list[TensorProto] = []
        self._numbers = count()

    def op(self, kind: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        """Adds a node and returns the name of its output."""
        return self.op_with_outputs(kind, inputs, [name], **attributes)[0]

    def op_with_outputs(
        self, kind: str, inputs: Sequence[str], names: Sequence[str | None], **attributes: Any
    ) -> list[str]:
        """An output that is given no name gets one."""
        outputs = [name or f"{kind}_{next(self._numbers)}" for name in names]
        self._nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
        return outputs

    def branch(self, write: Callable[[], Sequence[str]], kinds: Sequence[int]) -> GraphProto:
        """For `If`: the nodes that the function adds. It returns their outputs, which have those element types."""
        outer, self._nodes = self._nodes, []
        outputs = [helper.make_tensor_value_info(name, kind, None) for name, kind in zip(write(), kinds, strict=True)]
        inner, self._nodes = self._nodes, outer
        return helper.make_graph(inner, f"branch_{next(self._numbers)}", [], outputs)

    def constant(self, array: NDArray[Any] | np.generic) -> str:
        name = f"constant_{len(self._tensors)}"
        if self._weights is None or array.nbytes <= _INLINE_BYTES:
            self._tensors.append(numpy_helper.from_array(np.asarray(array), name))
            return name
        self._weights.write(bytes(-self._weights.tell() % _ALIGNMENT_BYTES))
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, dims=array.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
        place = {"location": Path(self._weights.name).name, "offset": self._weights.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self._weights.write(np.ascontiguousarray(array).data)
        self._tensors.append(tensor)
        return name

    def nibbles(self, packed: NDArray[np.uint8], *shape: int) -> str:
        """A constant of signed 4-bit integers, given two a byte."""
        name = self.constant(packed)
        self._tensors[-1].data_type, self._tensors[-1].dims[:] = TensorProto.INT4, shape
        return name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def reshape(self, value: str, *shape: int) -> str:
        return self.op("Reshape", value, self.integers(*shape))

    def finish(self, inputs: Signature, outputs: Signature) -> ModelProto:
        ins, outs = (
            [helper.make_tensor_value_info(n, *kind) for n, kind in side.items()] for side in (inputs, outputs)
        )
        graph = helper.make_graph(self._nodes, "tickmind", ins, outs, self._tensors)
        opsets = [helper.make_opsetid(*opset) for opset in self._opsets.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=self._ir_version, producer_name="tickmind")

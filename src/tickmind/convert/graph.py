"""Writing an ONNX graph node by node, with its weights streamed to a file beside it."""

from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

_ALIGNMENT_BYTES = 65_536  # the runtime maps a tensor only from a boundary, and Windows has the coarsest
_INLINE_BYTES = 1024

Signature = Mapping[str, tuple[int, Sequence[int | str]]]
"""Each value's element type and shape."""


class Graph:
    def __init__(self, weights: BinaryIO, weights_name: str) -> None:
        self._weights = weights
        self._weights_name = weights_name
        self._nodes: list[NodeProto] = []
        self._tensors: list[TensorProto] = []

    def op(self, kind: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        """Adds a node and returns the name of its output."""
        output = name or f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def constant(self, array: NDArray[Any] | np.generic) -> str:
        name = f"constant_{len(self._tensors)}"
        if array.nbytes <= _INLINE_BYTES:
            self._tensors.append(numpy_helper.from_array(np.asarray(array), name))
            return name
        self._weights.write(bytes(-self._weights.tell() % _ALIGNMENT_BYTES))
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, dims=array.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
        place = {"location": self._weights_name, "offset": self._weights.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self._weights.write(np.ascontiguousarray(array).data)
        self._tensors.append(tensor)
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
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=11)

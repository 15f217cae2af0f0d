"""Signed 8-bit weights give the same sums as unsigned ones up to twice as fast, on an x86 CPU that passes the probe."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto
from onnx.external_data_helper import ExternalDataInfo

from tickmind.convert.files import GRAPH_FILE, WEIGHTS_FILE
from tickmind.convert.graph import Graph
from tickmind.convert.probe import PROBE_FILE, WEIGHT, WIDTH


def write_probe(folder: Path) -> None:
    graph = Graph(opsets={"": 23}, ir_version=11)
    graph.op("MatMulInteger", "x", graph.constant(np.full((WIDTH, WIDTH), WEIGHT, np.int8)), name="y")
    probe = graph.finish({"x": (TensorProto.UINT8, [2, WIDTH])}, {"y": (TensorProto.INT32, [2, WIDTH])})
    (folder / PROBE_FILE).write_bytes(probe.SerializeToString())


def flip(folder: Path) -> None:
    """From unsigned to signed or back, in place. Either way it is the top bit of each weight and of their zero."""
    model = onnx.load_model_from_string((folder / GRAPH_FILE).read_bytes())
    names = set()
    for node in model.graph.node:
        if node.op_type == "MatMulIntegerToFloat":
            names |= {node.input[1], node.input[5]}
    with (folder / WEIGHTS_FILE).open("r+b") as file:
        for tensor in model.graph.initializer:
            if tensor.name not in names:
                continue
            tensor.data_type = TensorProto.UINT8 if tensor.data_type == TensorProto.INT8 else TensorProto.INT8
            if tensor.raw_data:
                tensor.raw_data = _flipped(tensor.raw_data)
            else:
                place = ExternalDataInfo(tensor)
                start = file.seek(place.offset or 0)
                flipped = _flipped(file.read(place.length))
                file.seek(start)
                file.write(flipped)
    (folder / GRAPH_FILE).write_bytes(model.SerializeToString())


def _flipped(weights: bytes) -> bytes:
    return (np.frombuffer(weights, np.uint8) ^ 128).tobytes()

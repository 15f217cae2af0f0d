"""A checkpoint at the precision in which it is to be written."""

from dataclasses import dataclass
from pathlib import Path

from tickmind.convert.blocks import Blocks, nearest
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.gptq import read_rounded


@dataclass(frozen=True, slots=True)
class ExportWeights:
    checkpoint: Checkpoint
    precision: str
    rounded: Path | None = None
    """The folder with GPTQ's result. Without one, each weight goes to the nearest level."""

    @property
    def layer_bits(self) -> int:
        return {"fp32": 32, "fp16": 16, "int8": 8, "int4": 4}[self.precision]

    @property
    def table_bits(self) -> int:
        """The table of tokens and the head suffer too much at 4."""
        return max(self.layer_bits, 8)

    def bits(self, name: str) -> int:
        """Of that matrix."""
        return self.layer_bits if name.startswith("model.layers.") else self.table_bits

    def blocks(self, name: str) -> Blocks:
        if self.rounded and self.bits(name) == 4:
            return read_rounded(self.rounded, name)
        return nearest(self.checkpoint.tensor(name), self.bits(name))

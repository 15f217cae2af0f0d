"""The architectures that tickmind can compute, as a checkpoint's config describes them."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from tickmind.errors import ModelError

ARCHITECTURES = "llama", "qwen2", "qwen3", "smollm3"
EMBEDDING = "model.embed_tokens.weight"

_Size = Annotated[int, Meta(ge=1, le=2**25)]


class Shape(Struct, frozen=True):
    architecture: str
    layers: int
    width: int
    inner_width: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    context_tokens: int
    norm_epsilon: float
    rope_theta: float
    rope_divisors: tuple[float, ...] | None
    """By how much each rotary frequency is slowed, in a model whose context was stretched."""
    tied: bool
    unrotated: tuple[int, ...] = ()
    """The layers that have no rotary positions."""

    @property
    def has_biases(self) -> bool:
        return self.architecture == "qwen2"

    @property
    def norms_heads(self) -> bool:
        return self.architecture == "qwen3"

    @property
    def head(self) -> str:
        """The matrix that gives the logits."""
        return EMBEDDING if self.tied else "lm_head.weight"

    def turns(self) -> NDArray[np.float32]:
        """The angle by which each pair of a head turns from one position to the next."""
        return np.asarray(_turns(self.rope_theta, self.head_size) / (self.rope_divisors or 1), np.float32)

    def tensors(self) -> dict[str, tuple[int, ...]]:
        """The name and the sizes of each."""
        width, inner = self.width, self.inner_width
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        outputs = {"q": queries, "k": keys, "v": keys}
        layer: dict[str, tuple[int, ...]] = {
            f"{part}_layernorm.weight": (width,) for part in ("input", "post_attention")
        }
        layer |= {f"self_attn.{part}_proj.weight": (size, width) for part, size in outputs.items()}
        layer |= {f"self_attn.{part}_proj.bias": (size,) for part, size in outputs.items() if self.has_biases}
        layer |= {f"self_attn.{part}_norm.weight": (self.head_size,) for part in "qk" if self.norms_heads}
        layer |= {"self_attn.o_proj.weight": (width, queries), "mlp.down_proj.weight": (width, inner)}
        layer |= {f"mlp.{part}_proj.weight": (inner, width) for part in ("gate", "up")}
        layers = {
            f"model.layers.{number}.{name}": sizes for number in range(self.layers) for name, sizes in layer.items()
        }
        table = self.vocabulary, width
        return {EMBEDDING: table, **layers, "model.norm.weight": (width,), self.head: table}


class _Rope(Struct):
    rope_type: str | None = None
    type: str = "default"
    rope_theta: float | None = None
    factor: Annotated[float, Meta(gt=0)] = 1.0
    low_freq_factor: float = 1.0
    high_freq_factor: float = 4.0
    original_max_position_embeddings: int = 8192


class _Config(Struct):
    num_hidden_layers: Annotated[int, Meta(ge=1, le=1024)]
    hidden_size: _Size
    intermediate_size: _Size
    num_attention_heads: _Size
    vocab_size: _Size
    max_position_embeddings: _Size
    rms_norm_eps: float
    num_key_value_heads: _Size | None = None
    head_dim: _Size | None = None
    rope_theta: float = 10_000.0
    rope_parameters: _Rope | None = None
    rope_scaling: _Rope | None = None
    tie_word_embeddings: bool | None = None
    no_rope_layers: list[int] | None = None
    """Despite its name, 0 marks a layer that has none."""
    no_rope_layer_interval: _Size = 4


def read_shape(config: Mapping[str, Any]) -> Shape:
    """Refuses what would be computed wrongly."""
    if (architecture := config.get("model_type")) not in ARCHITECTURES:
        raise ModelError(f'its architecture is "{architecture}", and only {", ".join(ARCHITECTURES)} are supported')
    try:
        given = msgspec.convert(config, _Config)
    except msgspec.ValidationError as error:
        raise ModelError(f"its config.json is damaged ({error})") from None
    rope = given.rope_parameters or given.rope_scaling or _Rope()
    scaling, heads = rope.rope_type or rope.type, given.num_attention_heads
    unsupported = {
        f'rotary positions scaled by "{scaling}"': scaling not in ("default", "llama3"),
        "a sliding window": config.get("use_sliding_window"),
        "biases": architecture != "qwen2" and (config.get("attention_bias") or config.get("mlp_bias")),
        "an activation other than SiLU": config.get("hidden_act", "silu") != "silu",
        "weights that are already quantised": config.get("quantization_config") or config.get("quantization"),
    }
    for trait, present in unsupported.items():
        if present:
            raise ModelError(f"it has {trait}, which tickmind does not support")
    head_size, theta = given.head_dim or given.hidden_size // heads, rope.rope_theta or given.rope_theta
    return Shape(
        architecture=architecture,
        layers=given.num_hidden_layers,
        width=given.hidden_size,
        inner_width=given.intermediate_size,
        heads=heads,
        kv_heads=given.num_key_value_heads or heads,
        head_size=head_size,
        vocabulary=given.vocab_size,
        context_tokens=given.max_position_embeddings,
        norm_epsilon=given.rms_norm_eps,
        rope_theta=theta,
        rope_divisors=_llama3_divisors(rope, _turns(theta, head_size)) if scaling == "llama3" else None,
        tied=architecture == "smollm3" if given.tie_word_embeddings is None else given.tie_word_embeddings,
        unrotated=_unrotated_layers(given) if architecture == "smollm3" else (),
    )


def _unrotated_layers(given: _Config) -> tuple[int, ...]:
    if given.no_rope_layers is not None:
        return tuple(layer for layer, rotates in enumerate(given.no_rope_layers) if not rotates)
    step = given.no_rope_layer_interval
    return tuple(range(step - 1, given.num_hidden_layers, step))


def _turns(theta: float, head_size: int) -> NDArray[np.float64]:
    return np.asarray(theta ** -(np.arange(0, head_size, 2) / head_size))


def _llama3_divisors(rope: _Rope, turns: NDArray[np.float64]) -> tuple[float, ...]:
    """Pairs that went round often within the first context stay as they are, slow ones take the whole factor."""
    rounds = turns * rope.original_max_position_embeddings / (2 * np.pi)
    return tuple((1 / np.interp(rounds, [rope.low_freq_factor, rope.high_freq_factor], [1 / rope.factor, 1])).tolist())

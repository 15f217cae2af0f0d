import ctypes
import json
import os
import shutil
import sys

import numpy as np
import platformdirs
import pytest
from hypothesis import settings
from safetensors.numpy import save_file

from cases import SMALL
from tickmind.convert.built import ensure_built
from tickmind.convert.hub import fetch

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("quick")

if sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version"):
    vars(sys.modules["_winapi"]).pop("CopyFile2", None)  # Wine 8 aborts in it, and shutil can do without


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Models are built afresh, by the code under test. The hub's own cache keeps the download."""
    os.environ["TICKMIND_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def build_cache():
    """The machine's own, since the native library takes minutes to build."""
    pytest.importorskip("ziglang")
    return os.environ.get("TICKMIND_BUILD_CACHE") or platformdirs.user_cache_path("tickmind") / "build"


@pytest.fixture(scope="session")
def checkpoint():
    return fetch(SMALL, lambda *_: None)


@pytest.fixture(scope="session")
def built():
    """The 135M model's folder and manifest."""
    return ensure_built(SMALL, "int8", lambda *_: None, pytest.fail)


@pytest.fixture(scope="session")
def small(built):
    return SMALL


@pytest.fixture(scope="session")
def tiny(checkpoint, tmp_path_factory):
    """A checkpoint with random weights that builds in a moment, in a folder with an awkward name."""
    folder = tmp_path_factory.mktemp("tiny") / "мой 模型 folder"
    folder.mkdir()
    for name in "tokenizer.json", "tokenizer_config.json":
        shutil.copyfile(checkpoint / name, folder / name)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = json.loads((checkpoint / "config.json").read_bytes()) | sizes
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 1, "max_position_embeddings": 512}))
    layer = {"self_attn.q_proj": (32, 32), "self_attn.k_proj": (16, 32), "self_attn.v_proj": (16, 32)}
    layer |= {"self_attn.o_proj": (32, 32), "mlp.gate_proj": (64, 32), "mlp.up_proj": (64, 32)}
    layer |= {"mlp.down_proj": (32, 64), "input_layernorm": (32,), "post_attention_layernorm": (32,)}
    shapes = {"embed_tokens": (config["vocab_size"], 32), "norm": (32,)} | {
        f"layers.0.{n}": s for n, s in layer.items()
    }
    normal = np.random.default_rng(0).normal
    tensors = {f"model.{name}.weight": normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors")
    return folder


@pytest.fixture
def own_tiny(tiny, tmp_path):
    """A copy that has not been built, and that a test may spoil."""
    return shutil.copytree(tiny, tmp_path / tiny.name)


@pytest.fixture
def warnings(caplog):
    return lambda: [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]

"""Every format of every architecture against transformers, on tiny random checkpoints. Needs the group `reference`."""

import json
import shutil

import numpy as np
import pytest

import tickmind as tm
from tickmind.convert.chat import Chat, FileTokenizer
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.export import convert
from tickmind.convert.manifest import read_manifest
from tickmind.convert.tree import Tree
from tickmind.evaluate.networks import ReferenceNetwork
from tickmind.evaluate.verify import _open
from tickmind.inference.local.network import squared_error
from tickmind.inference.local.scorer import Scorer

pytestmark = pytest.mark.slow

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

STRETCHED = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32}
CONFIGS = {
    "llama": {"rope_parameters": {"rope_type": "llama3", "rope_theta": 500.0, **STRETCHED}},
    "qwen2": {"tie_word_embeddings": True, "vocab_size": 49_184},
    "qwen3": {"head_dim": 32},
    "smollm3": {"num_hidden_layers": 4, "pad_token_id": None, "bos_token_id": 1, "eos_token_id": 2},
}
TURNS = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content | trim }}<|im_end|>\n{% endfor %}"
TEMPLATES = {
    "llama": "{{ bos_token }}" + TURNS + "<|im_start|>assistant\n\n",
    "qwen2": TURNS + "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}",
    "qwen3": TURNS + "<|im_start|>assistant\n{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}",
    "smollm3": "{{ strftime_now('%Y')[:2] }}" + TURNS + "{% generation %}<|im_start|>assistant\n{% endgeneration %}",
}
RUNTIMES = {"onnx": "onnxruntime", "onnx-standard": "onnxruntime", "gguf": "llama_cpp", "mlx": "mlx_lm"}
MOST_ERROR = {"fp32": 1e-5, "fp16": 1e-4, "int8": 3e-3, "int4": 0.12}
OPENING, BRANCHES = list(range(100, 140)), [[7, 8, 9], [7, 8, 500, 501], [900]]


@pytest.fixture(scope="module", params=CONFIGS)
def source(request, checkpoint, tmp_path_factory):
    """The checkpoint's folder, in shards, and the true logits of the branches."""
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "vocab_size": 49_152}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 512}
    config = transformers.AutoConfig.for_model(request.param, **sizes | CONFIGS[request.param])
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    for name, tensor in model.named_parameters():
        tensor.normal_(1 if "norm" in name else 0, 0.1 if "proj.weight" in name else 0.4)
    model.save_pretrained(folder := tmp_path_factory.mktemp(request.param), max_shard_size="100KB")
    for name in "tokenizer.json", "tokenizer_config.json":
        shutil.copyfile(checkpoint / name, folder / name)
    (folder / "chat_template.jinja").write_text(TEMPLATES[request.param])
    assert len(list(folder.glob("*.safetensors"))) > 2
    return folder, np.concatenate([model(torch.tensor([OPENING + b])).logits[0, len(OPENING) :] for b in BRANCHES])


def logits(network):
    scorer, tree = Scorer(network), Tree()
    rows = [node for branch in BRANCHES for node in tree.add(branch)]
    return scorer._run(scorer.prefill(OPENING, scorer.no_past), tree, rows)[0]


def test_reference_in_numpy_gives_the_logits_of_transformers(source):
    assert squared_error(logits(ReferenceNetwork(Checkpoint(source[0]))), source[1]) < 1e-9


@pytest.mark.parametrize("precision", MOST_ERROR)
@pytest.mark.parametrize("format", RUNTIMES)
def test_conversion_gives_the_logits_of_transformers_in_its_own_runtime(source, format, precision, tmp_path):
    pytest.importorskip(RUNTIMES[format])
    convert(str(source[0]), format, precision, tmp_path, print, pytest.fail, gptq=False)
    _, network, _ = _open(tm.LocalModel(tmp_path), read_manifest(tmp_path), print, pytest.fail)
    assert squared_error(logits(network), source[1]) < MOST_ERROR[precision]


def test_each_has_the_tokens_of_its_own_template(source):
    folder, turns = source[0], [{"role": "system", "content": "Play."}, {"role": "user", "content": "Ça va? 好"}]
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    text = tokenizer.apply_chat_template(turns, add_generation_prompt=True, enable_thinking=False, tokenize=False)
    chat = Chat(FileTokenizer(folder), Checkpoint(folder).chat_settings())
    assert chat.encode("Play.", "Ça va? 好", "I") == tokenizer(text + "I", add_special_tokens=False).input_ids
    assert ("think" in text) == (json.loads((folder / "config.json").read_bytes())["model_type"] == "qwen3")

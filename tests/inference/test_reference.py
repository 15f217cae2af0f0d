"""The graph against transformers. Needs the dependency group `reference`."""

import numpy as np
import pytest

from cases import SMALL, keeper
from tickmind.convert.built import ensure_built
from tickmind.convert.chat import Chat, FileTokenizer
from tickmind.convert.tree import Tree
from tickmind.inference.local.backends.onnx_network import PagedNetwork
from tickmind.inference.local.scorer import Scorer

pytestmark = pytest.mark.slow

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TURNS = [{"role": "system", "content": "Play fair."}, {"role": "user", "content": keeper().prompt + " Ça va? 好"}]


@pytest.fixture(scope="module")
def reference(checkpoint):
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    return lambda tokens: model(torch.tensor([tokens])).logits[0].detach()


@pytest.fixture(scope="module")
def chat(built):
    return Chat(FileTokenizer(built[0]), built[1].chat)


def test_chat_gives_the_tokens_of_the_makers_template(chat, checkpoint):
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    text = tokenizer.apply_chat_template(TURNS, add_generation_prompt=True, tokenize=False)
    assert chat.encode(TURNS[0]["content"], TURNS[1]["content"], "I should") == tokenizer(text + "I should").input_ids


@pytest.mark.parametrize(("precision", "worst_logit", "mean_divergence"), [("fp32", 2e-3, 1e-6), ("int8", 3, 0.01)])
def test_tree_over_a_reused_opening_gives_the_logits_of_transformers(
    chat, reference, precision, worst_logit, mean_divergence
):
    folder, manifest = ensure_built(SMALL, precision, lambda *_: None, pytest.fail)
    scorer, tree = Scorer(PagedNetwork(folder, manifest.shape, 2)), Tree()
    opening = chat.encode(TURNS[0]["content"], TURNS[1]["content"], "")
    branches = [chat.plain(keeper()._grid.describe(cell) + " I should dive") for cell in (0, 1, 5, 17)]
    rows = [node for branch in branches for node in tree.add(branch)]
    past = scorer.prefill(opening[10:], scorer.prefill(opening[:10], scorer.no_past))
    ours = torch.tensor(scorer._run(past, tree, rows)[0])
    theirs = torch.cat([reference(opening + branch)[len(opening) :] for branch in branches])
    assert len(tree) < len(rows)
    assert (ours - theirs).abs().max() < worst_logit
    assert (theirs.softmax(1) * (theirs.log_softmax(1) - ours.log_softmax(1))).sum(1).mean() < mean_divergence

    option = chat.plain(" to the left")
    ((scores,),) = scorer.score(past, [(branches[0], [option])])
    expected = reference(opening + branches[0] + option).log_softmax(1)[np.arange(-4, -1), option]
    assert scores.tolist() == pytest.approx(expected.tolist(), abs=worst_logit / 5)

import pytest

from tickmind.dialogue.reply import Reply
from tickmind.sentences import asks_to_recall


@pytest.mark.parametrize(
    "expected",
    [
        ["Ask Dr. Venn, or J. Crake.", "It is 3.5 miles!", "Is it?"],
        ["He said \u201cGo.\u201d", '"Halt!" he cried.', "Well... perhaps.", "So am I.", "No."],
        ["Rope etc. at 5 p.m. sharp.", "« Oui. »", "Bien."],
        ["नमस्ते।", "आप कैसे हैं।"],
        ["كيف حالك؟", "أهلا."],
        ["สวัสดีครับ", "ยินดีต้อนรับ"],
    ],
)
def test_sentences_are_taken_whole_as_the_text_grows(expected):
    assert taken(" ".join(expected)) == expected


def test_sentences_need_no_space_between_them():
    expected = ["「止まれ。」", "誰だ\uff1f", "你好!", "行け"]
    assert taken("".join(expected)) == expected


def taken(text):
    reply, sentences = Reply(lambda: None), []
    for letter in text:
        reply.text += letter
        sentences += reply.take_sentences()
    assert sentences, "all but the last come before the end"
    reply.status = "done"
    return sentences + reply.take_sentences() + reply.take_sentences()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("where do i come from", True),
        ("I bet you have forgotten my name.", True),
        ("Where can I sleep?", False),
        ("Who is the queen?", False),
        ("I like it here.", False),
    ],
)
def test_question_about_oneself_asks_to_recall_unless_it_is_about_what_to_do(line, expected):
    assert asks_to_recall(line) == expected

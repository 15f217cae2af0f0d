"""Lore and memories, with the real worker and the real embedder. The model is scripted, and shows what it was given."""

import json

import pytest

import tickmind as tm
from cases import until, workers
from tickmind.search.passages import passages_of

MARA = "You are Mara."
LORE = """\
# The café

<!-- The mayor is the murderer. -->
Its owner is **Zoë Brandt**. She came from [the coast](coast.md).

Crypt
-----

- The key is kept by Sister Oriel.
- Nobody has entered it since the flood.

| Beast | Weakness |
|---|---|
| Troll | Fire |
"""


class Listener:
    def __init__(self, **options):
        self.model = tm.FunctionModel(lambda *_: "fine", say=self.say)
        self.mind = tm.Mind(self.model, **options)

    def say(self, messages):
        if "summaries" not in messages[0]["content"]:
            self.shown = "\n".join(message["content"] for message in messages)
        return "Aye."

    def hear(self, talk, line):
        reply = talk.reply_to(line)
        until(lambda: reply.done, self.mind)
        return reply


@pytest.fixture(scope="module")
def listener():
    with (listener := Listener()).mind:
        yield listener


def test_markdown_becomes_plain_passages_under_their_headings():
    assert [passage.with_heading for passage in passages_of("lore.md", LORE)] == [
        "The café: Its owner is Zoë Brandt. She came from the coast.",
        "Crypt: The key is kept by Sister Oriel.",
        "Crypt: Nobody has entered it since the flood.",
        "Crypt: Beast: Troll; Weakness: Fire",
    ]


@pytest.mark.parametrize(
    ("text", "passage"),
    [
        ("# Town\n## Bram\n### Family\nHis wife is Cora.", "Bram, Family: His wife is Cora."),
        ("The keys are held by:\n\n- Bram\n- Cora", "The keys are held by: Bram; Cora"),
        ("- Bram\n  - Age: 31", "Bram; Age: 31"),
        ("**Bram**\n\nHe is a smith.", "Bram: He is a smith."),
        ("---\nstatus: the miller did it\n---\nIt rains.", "It rains."),
    ],
)
def test_fact_stays_with_what_it_is_about(text, passage):
    assert [each.with_heading for each in passages_of("", text)] == [passage]


@pytest.mark.parametrize("text", ["word " * 5000, "字" * 5000, "x" * 5000, "[" * 5000, "<!--" * 5000])
def test_text_with_no_end_is_cut_into_passages_and_loses_nothing(text):
    texts = [passage.text for passage in passages_of("", f"Start {text}")]
    assert max(map(len, texts)) <= 700
    assert "".join(texts).replace(" ", "") == f"Start{text}".replace(" ", "").replace("<!--", "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_file_is_found_by_meaning_however_it_was_saved(listener, tmp_path, encoding):
    (tmp_path / "town.MD").write_bytes(LORE.replace("\n", "\r\n").encode(encoding))
    talk = listener.mind.talk(MARA, lore=str(tmp_path))
    listener.mind.wait()
    assert listener.hear(talk, "Who runs the coffee house?").sources == ["town.MD: The café"]
    assert ("Zoë Brandt" in listener.shown, "Oriel" in listener.shown) == (True, False)


def test_small_talk_gets_no_passage_and_a_follow_up_gets_that_of_the_line_before(listener):
    talk = listener.mind.talk(MARA, lore=["Sister Oriel keeps bees. Her age is a secret.", "The mill is haunted."])
    listener.mind.wait()
    sources = [listener.hear(talk, line).sources for line in ("Good morning!", "Who is Oriel?", "Is she kind?")]
    assert [[name[:7] for name in names] for names in sources] == [[], ["lore[0]"], ["lore[0]"]]


@pytest.mark.parametrize("embedder", [None, "a/folder/that/is/missing"])
def test_words_alone_find_passages_in_any_script_and_no_line_is_a_query(embedder):
    lore = [
        "北の森には白い狼が住んでいる。",
        "村長は毎朝魚を釣る。",
        "Ключ хранит священник.",
        "The wolves hunt at night.",
    ]
    with (listener := Listener(embedder=embedder, lockstep=True)).mind as mind:
        talk = mind.talk(MARA, lore=lore, moderation=False)
        lines = "狼はどこ?", "Где ключ?", 'hunting" OR NEAR(* -', '"'
        assert [[name[:7] for name in listener.hear(talk, line).sources] for line in lines] == [
            ["lore[0]"],
            ["lore[2]"],
            ["lore[3]"],
            [],
        ]


def test_what_was_said_long_ago_comes_back_after_a_load(listener):
    talk = listener.mind.talk(MARA, window=64)
    listener.hear(talk, "They call me Kestrel.")
    talk.note("The player rescued your cat.")
    for number in range(60):
        talk.note(f"Cart {number} rolls by.")
    (later := listener.mind.talk(MARA, window=64)).load(json.loads(json.dumps(talk.save())))
    listener.mind.wait()
    for line, fact in ("What is my name?", "Kestrel"), ("Did I ever help your pet?", "rescued your cat"):
        assert listener.hear(later, line).sources == []
        assert fact in listener.shown
    listener.hear(listener.mind.talk(MARA), "What is my name?")
    assert "Kestrel" not in listener.shown


def test_lore_that_cannot_be_read_is_named_and_costs_only_itself(listener, tmp_path, warnings):
    with pytest.raises(tm.TickmindError, match=r"missing\.md cannot be read"):
        listener.mind.talk(MARA, lore="missing.md")
    with pytest.raises(tm.TickmindError, match="limit of 20 MB"):
        listener.mind.talk(MARA, lore=["word " * 1_000_000] * 5)
    (binary := tmp_path / "map.txt").write_bytes(bytes(range(256)) * 9)
    talk = listener.mind.talk(MARA, lore=[binary, "The mill is haunted."])
    with pytest.raises(tm.TickmindError, match=r"map\.txt cannot be read: it is not text"):
        listener.mind.wait()
    assert (len(listener.hear(talk, "Is the mill haunted?").sources), len(warnings())) == (1, 1)


def test_search_whose_worker_is_killed_costs_one_reply_its_lore():
    others = set(workers())
    with (listener := Listener(embedder=None)).mind as mind:
        talk = mind.talk(MARA, lore="The mill is haunted.")
        mind.wait()
        (set(workers()) - others).pop().kill()
        assert listener.hear(talk, "The mill?").text == "Aye."
        assert listener.hear(talk, "The mill?").sources


@pytest.mark.parametrize("line", ["Where is the crypt?", "How do I get into the crypt?"])
def test_old_remark_on_a_topic_does_not_displace_its_lore(listener, line):
    talk = listener.mind.talk(MARA, lore=LORE, moderation=False)
    told = {"role": "user", "content": "I need to get into the crypt."}
    talk.load({"version": 1, "messages": [told, {"role": "summary", "content": "We talked."}]})
    assert listener.hear(talk, line).sources == ["lore[0]: Crypt"]

import threading

import pytest

import tickmind as tm
from cases import until
from tickmind.dialogue.conversations import Conversations

MANY = 200


def echo(messages):
    return f"You said {messages[-1]['content']}"


def verdict(_, state):
    return "offensive" if "goblin" in state["line"] else "fine"


def line(number):
    return f"{'goblin' if number % 7 == 0 else 'hello'} {number}"


class Waiting:
    def __init__(self, number):
        self._number = number


class NewsOf:
    def __init__(self, *numbers):
        self.numbers = numbers

    def with_news(self):
        return iter(self.numbers)


def test_step_takes_the_conversations_with_news_and_a_few_others_in_turn():
    conversations = Conversations(NewsOf(777), search=None, owner=None, seed=0)
    for number in range(1000):
        conversations.activate(Waiting(number))
    first, *later = ({each._number for each in conversations.due(are_all=False)} for _ in range(33))
    assert len(first) == 1000
    assert all(777 in step and len(step) <= 33 for step in later)
    assert set().union(*later) == first


@pytest.mark.parametrize("lockstep", [False, True])
def test_each_of_many_conversations_gets_its_own_reply_or_verdict(lockstep):
    lines = [line(n) if lockstep else f"hello {n}" for n in range(MANY)]  # in real time a verdict may come too late
    with tm.Mind(tm.FunctionModel(verdict, say=echo, latency=0.001, concurrency=4), lockstep=lockstep) as mind:
        replies = [mind.talk("A smith.", deflections=["No."]).reply_to(each) for each in lines]
        mind.wait()
    assert [reply.text for reply in replies] == ["No." if "goblin" in each else f"You said {each}" for each in lines]


def test_many_conversations_are_spoken_in_order_and_a_cancelled_one_holds_none_up():
    heard, may_speak = [], threading.Event()

    def say(messages):
        may_speak.wait()
        heard.append(messages[-1]["content"])
        return "Yes."

    with tm.Mind(tm.FunctionModel(verdict, say=say)) as mind:
        mind.wait()
        replies = [mind.talk("A smith.", moderation=False).reply_to(line(n)) for n in range(MANY)]
        for _ in range(3):
            mind.tick(0)
        for reply in replies[1::2]:
            reply.cancel()
        may_speak.set()
        until(lambda: all(reply.done for reply in replies), mind)
    assert heard == [line(n) for n in range(0, MANY, 2)]


def test_replay_of_many_conversations_remembers_each_reply_in_its_frame(tmp_path):
    def play(mind):
        talks = [mind.talk("A smith.", moderation=False) for _ in range(MANY)]
        for number, talk in enumerate(talks):
            talk.reply_to(line(number))
        mind.tick(0)
        return [talk.save() for talk in talks]

    path = tmp_path / "run.rec"
    with tm.Mind(tm.FunctionModel(verdict, say=echo), lockstep=True, record=path, record_text=True) as mind:
        saved = play(mind)
    with tm.Mind(replay=path, strict=True) as mind:
        assert play(mind) == saved

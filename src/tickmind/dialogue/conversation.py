"""One character's conversation with the player."""

import math
import random
import zlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.decision.decision import MAX_ACTIONS
from tickmind.dialogue.exchange import Cue, Exchange
from tickmind.dialogue.history import MAX_CHARS, History, Message, guess_tokens
from tickmind.dialogue.moderation import Moderation, usual
from tickmind.dialogue.parlour import Going, Parlour
from tickmind.dialogue.reply import Reply, Source
from tickmind.dialogue.screen import Screen
from tickmind.dialogue.utterance import Candidate, Utterance
from tickmind.errors import DefinitionError
from tickmind.inference.speech import Sampling, Speech, Turn

MAX_LINE_CHARS = 2000
_MAX_LINES, _MAX_STOPS = 10_000, 16
_MAX_UNJUDGED = 8
_SUMMARY = Sampling(max_tokens=96, temperature=0.0, top_p=None, seed=0)
_DEFAULTS = {"temperature": 0.7, "top_p": 0.9}


class Conversation:
    """From `Mind.talk`. No method blocks."""

    def __init__(
        self,
        parlour: Parlour,
        persona: str,
        *,
        world: str | None,
        lines: Sequence[str],
        fillers: Sequence[str],
        deflections: Sequence[str],
        moderation: Moderation | bool,
        window: int,
        on_device: bool,
    ) -> None:
        parts = _optional(world, "world"), checks.text(persona, "persona").strip()
        if not isinstance(moderation, Moderation | bool):
            raise DefinitionError(f"moderation must be a Moderation, true or false; got {shown(moderation)}")
        self._parlour, self._persona = parlour, Turn("system", "\n\n".join(filter(None, parts)))
        given = {"writer": (lines, "lines"), "filler": (fillers, "fillers"), "moderation": (deflections, "deflections")}
        self._lines = {occasion: _texts(*named, _MAX_LINES) for occasion, named in given.items()}
        self._on_device = checks.flag(on_device, "on_device")
        rules = usual() if moderation is True else moderation or None
        self._screen = Screen(rules, parlour.ask, parlour.counts, parlour.patience_s, on_device=on_device)
        self._history = History(checks.count(window, "window", 64, 10**6))
        self._rng = random.Random(zlib.crc32(f"{parlour.seed} {self._persona.text}".encode()))
        self._said = dict.fromkeys(self._lines, self._rng.randrange(_MAX_LINES))
        self._context: list[Turn] = []
        self._unjudged: list[Message] = []
        self._is_to_keep = False
        self._exchange: Going | None = None
        self._warming: Utterance | None = None
        self._summing: tuple[Utterance, list[Message]] | None = None

    def reply_to(
        self,
        text: str,
        *,
        context: str | None = None,
        actions: Mapping[str, str] | None = None,
        max_tokens: int = 80,
        temperature: float | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        stop: Sequence[str] = (),
        hard: bool = False,
        within: float = 5.0,
    ) -> Reply:
        """The character's answer, which fills through `tick`. One that is still under way is cancelled.

        `context` is what is true now. With `actions`, by id, the character picks one and then speaks to it.
        """
        if not isinstance(text, str):
            raise DefinitionError(f"the player's line must be a text; got {shown(text)}")
        truth, choices = _truth(context), None if actions is None else _actions(actions)
        sampling = self._sampling(max_tokens, {"temperature": temperature, "top_p": top_p, "seed": seed})
        stops = _texts([stop] if isinstance(stop, str) else stop, "stop", _MAX_STOPS, blank=True)
        hard = checks.flag(hard, "hard") or guess_tokens(context or "") > self._history.window_tokens
        utter = partial(
            self._parlour.utter, within_s=checks.number(within, "within", 0), patient=not self._lines["writer"]
        )
        self._cancel()
        self._make_room()
        self._parlour.counts.update(replies=1, lines_cut=len(text) > MAX_LINE_CHARS)
        line = Message("user", text[:MAX_LINE_CHARS].encode(errors="replace").decode().strip() or "...")
        if not self._screen.classifies(replies=False):
            self._unjudged.clear()
        self._unjudged.append(line)
        if len(self._unjudged) > _MAX_UNJUDGED:
            self._unjudged.pop(0).content = "..."
        self._context, turns = truth, [self._persona, *self._history.turns(), *truth, Turn("user", line.content)]
        self._history.add(line)
        cue = Cue(self._unjudged, turns, choices, sampling, stops, self._candidates(hard=hard), self._written("filler"))
        begin = partial(Exchange, cue, reply := Reply(self._cancel), self._screen, utter, self._last_word)
        given = line.content, self._persona.text, context or "", *(actions or ())
        self._exchange = self._parlour.converse(given, reply, begin)
        self._parlour.wake(self)
        return reply

    def note(self, event: str) -> None:
        """Tells the character of something that has happened. Unlike `context`, it is remembered."""
        self._parlour.owner.check()
        self._history.add(Message("note", checks.text(event, "a note")[:MAX_CHARS]))
        self._make_room()

    def warm(self, *, context: str | None = None, keep: bool = False) -> None:
        """Has the embedded model read ahead, as the player walks up. With `keep`, the persona is kept on disk too."""
        self._parlour.owner.check()
        self._context, self._is_to_keep = _truth(context), checks.flag(keep, "keep") or self._is_to_keep
        self._read_ahead()
        if self._warming:
            self._screen.check("Hello.", is_reply=False)  # which calibrates the classifier

    def save(self) -> dict[str, Any]:
        """Plain data for the save game, ready for JSON: a version, and a list of messages that may be edited."""
        return self._history.save()

    def load(self, saved: Mapping[str, Any]) -> None:
        """Replaces what has been said with what `save` gave, and cancels a reply that is under way."""
        history = History(self._history.window_tokens)
        history.load(saved)
        self._hush()
        self._history, self._context, self._unjudged = history, [], []

    def _advance(self, real_s: float) -> bool:
        if exchange := self._exchange:
            exchange.advance(real_s)
            if not exchange.reply.done:
                return True
            self._parlour.counts[f"by_{exchange.reply.source}"] += 1
            self._remember()
            self._tidy_up()
        if self._summing:
            (utterance, falling) = self._summing
            utterance.advance(real_s)
            if utterance.is_over:
                self._sum_up(falling, utterance.text if utterance.candidates else None)
                self._read_ahead()
        if self._warming:
            self._warming.advance(real_s)
            if self._warming.is_over:
                self._is_to_keep &= not self._warming.speaker
                self._warming = None
        return bool(self._summing or self._warming)

    def _hush(self) -> None:
        self._cancel()
        if self._summing:
            self._summing[0].stop()
            self._summing = None

    def _cancel(self) -> None:
        self._parlour.owner.check()
        if self._warming:
            self._warming.stop()
            self._warming = None
        if self._exchange and not self._exchange.reply.done:
            self._parlour.note("cut a reply short")
        if self._exchange:
            self._exchange.stop()
            if not self._exchange.reply.done:
                self._exchange.reply.status = "cancelled"
                self._parlour.counts["cancelled"] += 1
            self._remember()

    def _remember(self) -> None:
        assert self._exchange
        reply, self._exchange = self._exchange.reply, None
        reply._cancel = None
        if reply.text:
            self._history.add(Message("assistant", reply.text, reply.action))

    def _tidy_up(self) -> None:
        """While the player reads and types."""
        if not self._summing and (falling := self._history.falling()):
            speech = Speech(self._history.to_sum_up(falling), _SUMMARY, plain=True, background=True)
            self._summing = self._parlour.utter(speech, self._candidates(), math.inf, patient=True), falling
        elif not self._summing:
            self._read_ahead()

    def _make_room(self) -> None:
        """For when the model has no pause in which to sum up."""
        if falling := self._history.falling(times=2):
            if self._summing:
                self._summing[0].stop()
            self._sum_up(falling, None)

    def _sum_up(self, falling: list[Message], summary: str | None) -> None:
        self._summing = None
        dropped = self._history.sum_up(falling, summary)
        self._parlour.counts.update(summaries=1, summaries_composed=summary is None, messages_dropped=dropped)

    def _read_ahead(self) -> None:
        """Up to where the player's next line will begin, on the guess that the context stays the same."""
        first = [each for each in self._candidates()[:1] if each.lane.kind.remembers and not each.in_reserve]
        if first and not self._exchange and self._parlour.may_speculate:
            if self._warming:
                self._warming.stop()
            turns = [self._persona, *self._history.turns(), *self._context]
            self._warming = self._parlour.utter(
                Speech(turns, background=True, keep=self._is_to_keep), first, math.inf, patient=True
            )
            self._parlour.wake(self)

    def _candidates(self, *, hard: bool = False) -> list[Candidate]:
        return self._parlour.candidates(hard=hard, on_device=self._on_device)

    def _sampling(self, max_tokens: int, options: dict[str, Any]) -> Sampling:
        given = {name: value for name, value in options.items() if value is not None}
        options = _DEFAULTS | {"seed": self._rng.getrandbits(31)} | given
        return Sampling(
            checks.count(max_tokens, "max_tokens", 1, 8192),
            checks.number(options["temperature"], "temperature", 0, 2),
            checks.number(options["top_p"], "top_p", 1e-6, 1),
            checks.count(options["seed"], "seed", 0, 2**31 - 1),
            list(given),
        )

    def _written(self, occasion: str) -> str | None:
        """In turns, so that none comes twice in a row."""
        self._said[occasion] += 1
        return lines[self._said[occasion] % len(lines)] if (lines := self._lines[occasion]) else None

    def _last_word(self, source: Source) -> str:
        return self._written(source) or "..."


def _optional(text: str | None, field: str) -> str:
    return "" if text is None or (isinstance(text, str) and not text.strip()) else checks.text(text, field).strip()


def _truth(context: str | None) -> list[Turn]:
    return [Turn("system", f"What is true now: {text}")] if (text := _optional(context, "context")) else []


def _texts(given: Sequence[str], field: str, most: int, *, blank: bool = False) -> list[str]:
    texts = checks.items(given, field, most)
    return [
        t if blank and isinstance(t, str) and t.isspace() else checks.text(t, f"each of the {field}") for t in texts
    ]


def _actions(given: Mapping[str, str]) -> dict[str, str]:
    table = checks.table(given, "actions", 1, MAX_ACTIONS).items()
    actions = {checks.text(key, "an action"): checks.text(words, f"the words of {key}").strip() for key, words in table}
    if len(set(actions.values())) < len(actions):
        raise DefinitionError(f"each action needs words of its own; got {shown(actions)}")
    return actions

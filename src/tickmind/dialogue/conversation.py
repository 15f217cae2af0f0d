"""One character's conversation with the player."""

import math
import random
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from tickmind.data_files import THRESHOLDS
from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.dialogue.action import Action, read_actions
from tickmind.dialogue.conversations import Conversations, Generation, PendingSearch, ReplyUnderWay
from tickmind.dialogue.exchange import Exchange, ReplyInput
from tickmind.dialogue.history import MAX_CHARS, History, guess_tokens
from tickmind.dialogue.moderation import Moderation, usual
from tickmind.dialogue.moderator import Moderator
from tickmind.dialogue.performance import Performance
from tickmind.dialogue.reply import Reply, Source
from tickmind.dialogue.scene import Scene
from tickmind.errors import DefinitionError
from tickmind.inference.speech import Sampling, Speech, Turn
from tickmind.search.jobs import Lore, Message

StartReply = Callable[[Sequence[str], Reply, Callable[[], ReplyUnderWay]], ReplyUnderWay]

MAX_LINE_CHARS = 2000
_MAX_LINES, _MAX_STOPS = 10_000, 16
_MAX_UNCHECKED = 8
_SUMMARY = Sampling(max_tokens=96, temperature=0.0, top_p=None, seed=0)
_DEFAULTS = {option: THRESHOLDS["reply"][option] for option in ("temperature", "top_p")}


class Conversation:
    """From `Mind.talk`. No method blocks."""

    def __init__(
        self,
        conversations: Conversations,
        start_reply: StartReply,
        persona: str,
        *,
        world: str | None,
        lore: Lore,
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
        self._conversations, self._persona = conversations, Turn("system", "\n\n".join(filter(None, parts)))
        self._speaker, self._start_reply = conversations.speaker, start_reply
        self._character, self._lore, self._number = parts[1], lore, next(conversations.numbers)
        given = {"writer": (lines, "lines"), "filler": (fillers, "fillers"), "moderation": (deflections, "deflections")}
        self._lines = {occasion: _texts(*named, _MAX_LINES) for occasion, named in given.items()}
        self._on_device = checks.flag(on_device, "on_device")
        rules = usual() if moderation is True else moderation or None
        self._moderator = Moderator(rules, self._speaker, self._number, conversations.counts, on_device=on_device)
        self._history = History(checks.count(window, "window", 64, 10**6))
        self._rng = random.Random(zlib.crc32(f"{conversations.seed} {self._persona.text}".encode()))
        self._said = dict.fromkeys(self._lines, self._rng.randrange(_MAX_LINES))
        self._context = ""
        self._actions: dict[str, Action] = {}
        """These two are the last that were given, and the guess for the next line."""
        self._unchecked: list[Message] = []
        self._is_to_keep = False
        self._exchange: ReplyUnderWay | None = None
        self._warming: list[Generation] = []
        self._summarising: tuple[Generation, list[Message]] | None = None
        self._search("")

    def reply_to(
        self,
        text: str,
        *,
        context: str | None = None,
        actions: Mapping[str, str | Action] | None = None,
        max_tokens: int = THRESHOLDS["reply"]["max_tokens"],
        temperature: float | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        stop: Sequence[str] = (),
        hard: bool = False,
        within: float = 5.0,
    ) -> Reply:
        """The character's answer, which fills through `tick`. One that is still under way is cancelled.

        `context` is what is true now. With `actions`, by id, the character may take one, and then speaks to it.
        """
        if not isinstance(text, str):
            raise DefinitionError(f"the player's line must be a text; got {shown(text)}")
        truth, possible = _optional(context, "context"), read_actions(actions)
        sampling = self._sampling(max_tokens, {"temperature": temperature, "top_p": top_p, "seed": seed})
        stops = _texts([stop] if isinstance(stop, str) else stop, "stop", _MAX_STOPS, blank=True)
        hard = checks.flag(hard, "hard") or guess_tokens(truth) > self._history.window_tokens
        within_s, patient = checks.number(within, "within", 0), not self._lines["writer"]
        speak = partial(
            self._speaker.speak, self._number, hard=hard, on_device=self._on_device, within_s=within_s, patient=patient
        )
        self._cancel()
        self._make_room()
        self._conversations.counts.update(replies=1, lines_cut=len(text) > MAX_LINE_CHARS)
        line = Message("user", text[:MAX_LINE_CHARS].encode(errors="replace").decode().strip() or "...")
        if not self._moderator.classifies(replies=False):
            self._unchecked.clear()
        self._unchecked.append(line)
        if len(self._unchecked) > _MAX_UNCHECKED:
            self._unchecked.pop(0).content = "..."
        self._context, self._actions = truth, possible
        scene, search = self._scene(line.content), self._search(line.content)
        self._history.add(line)
        has_model, reply = self._speaker.can_speak(on_device=self._on_device), Reply(self._cancel)
        performance = Performance(possible, reply, self._add_note, self._conversations.counts)
        given = ReplyInput(self._unchecked, scene, sampling, stops, has_model, self._written("filler"))
        begin = partial(Exchange, given, reply, self._moderator, speak, search, performance, self._closing_line)
        texts = line.content, self._persona.text, context or "", *(actions or ())
        self._exchange = self._start_reply(texts, reply, begin)
        self._conversations.activate(self)
        return reply

    def note(self, event: str) -> None:
        """Tells the character of something that has happened. Unlike `context`, it is remembered."""
        self._conversations.owner.check()
        self._add_note(checks.text(event, "a note"))

    def warm(
        self, *, context: str | None = None, actions: Mapping[str, str | Action] | None = None, keep: bool = False
    ) -> None:
        """Has the embedded model read ahead, as the player walks up. With `keep`, the persona is kept on disk too."""
        self._conversations.owner.check()
        self._context, self._actions = _optional(context, "context"), read_actions(actions)
        self._is_to_keep |= checks.flag(keep, "keep")
        self._read_ahead()
        if self._warming:
            self._moderator.check("Hello.", is_reply=False)  # which calibrates the classifier

    def save(self) -> dict[str, Any]:
        """Plain data for the save game, ready for JSON: a version, and a list of messages that may be edited."""
        return self._history.save()

    def load(self, saved: Mapping[str, Any]) -> None:
        """Replaces what has been said with what `save` gave, and cancels a reply that is under way."""
        history = History(self._history.window_tokens)
        history.load(saved)
        self._stop()
        self._history, self._context, self._unchecked = history, "", []
        self._search("")

    def _advance(self) -> bool:
        if exchange := self._exchange:
            exchange.advance()
            if exchange is not self._exchange or not exchange.reply.done:  # an action may have ended it
                return True
            self._conversations.counts[f"by_{exchange.reply.source}"] += 1
            self._remember()
            self._use_pause()
        if self._summarising:
            (generation, falling) = self._summarising
            generation.advance()
            if generation.is_over:
                self._sum_up(falling, None if generation.has_failed else generation.text)
                self._read_ahead()
        if self._warming:
            self._warming[0].advance()
            if self._warming[0].is_over:
                has_read = bool(self._warming.pop(0).model)
                self._is_to_keep &= not has_read
        return bool(self._summarising or self._warming)

    def _stop(self) -> None:
        self._cancel()
        if self._summarising:
            self._summarising[0].stop()
            self._summarising = None

    def _cancel(self) -> None:
        self._conversations.owner.check()
        self._stop_warming()
        if self._exchange:
            self._exchange.stop()  # which may come back here, if a replay diverges at this very point
        if self._exchange:
            if not self._exchange.reply.done:
                self._exchange.reply.status = "cancelled"
                self._conversations.counts["cancelled"] += 1
            self._remember()

    def _stop_warming(self) -> None:
        while self._warming:
            self._warming.pop().stop()

    def _add_note(self, event: str) -> None:
        self._history.add(Message("note", event[:MAX_CHARS]))
        self._make_room()

    def _scene(self, line: str) -> Scene:
        actions = {action: each._spec for action, each in self._actions.items()}
        return Scene(
            self._persona, self._character, bool(self._lore), self._history.turns(), self._context, actions, line
        )

    def _search(self, line: str) -> PendingSearch | None:
        """With no line, it only has the lore and the past indexed."""
        history = self._history
        if not ((self._lore or history.has_past) and self._speaker.can_speak(on_device=self._on_device)):
            return None
        return self._conversations.search.search(
            self._lore, self._number, history.past(), line, history.last_exchange()
        )

    def _remember(self) -> None:
        assert self._exchange
        reply, self._exchange = self._exchange.reply, None
        reply._cancel = reply._perform = None  # the second is a cycle, which only the garbage collector could free
        if reply.text:
            self._history.add(Message("assistant", reply.text, reply.action))

    def _use_pause(self) -> None:
        """While the player reads and types."""
        if not self._summarising and (falling := self._history.falling()):
            speech = Speech(self._history.to_sum_up(falling), _SUMMARY, plain=True, background=True)
            summary = self._speaker.speak(
                self._number, speech, hard=False, on_device=self._on_device, within_s=math.inf, patient=True
            )
            self._summarising = summary, falling
        elif not self._summarising:
            self._read_ahead()

    def _make_room(self) -> None:
        """For when the model has no pause in which to sum up."""
        if falling := self._history.falling(times=2):
            if self._summarising:
                self._summarising[0].stop()
            self._sum_up(falling, None)

    def _sum_up(self, falling: list[Message], summary: str | None) -> None:
        self._summarising = None
        dropped = self._history.sum_up(falling, summary)
        self._conversations.counts.update(summaries=1, summaries_composed=summary is None, messages_dropped=dropped)
        if summary is not None:
            self._search("")

    def _read_ahead(self) -> None:
        """Up to where the player's next line will begin, on the guess that the context stays the same."""
        if self._exchange:
            return
        self._stop_warming()
        for speech in self._scene("").to_read_ahead(keep=self._is_to_keep):
            if warming := self._speaker.read_ahead(self._number, speech, on_device=self._on_device):
                self._warming.append(warming)
                self._conversations.activate(self)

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

    def _closing_line(self, source: Source) -> str:
        return self._written(source) or "..."


def _optional(text: str | None, field: str) -> str:
    return "" if text is None or (isinstance(text, str) and not text.strip()) else checks.text(text, field).strip()


def _texts(given: Sequence[str], field: str, most: int, *, blank: bool = False) -> list[str]:
    texts = checks.items(given, field, most)
    return [
        t if blank and isinstance(t, str) and t.isspace() else checks.text(t, f"each of the {field}") for t in texts
    ]

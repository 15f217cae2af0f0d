"""A served model's reply in a conversation: streamed, and with none of its reasoning."""

import asyncio
import re
from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace

from tickmind.inference.amounts import KnownAmounts
from tickmind.inference.model import Usage
from tickmind.inference.served import request
from tickmind.inference.served.endpoint import BrokenOff, Endpoint
from tickmind.inference.served.reasoning import ReasoningFilter, is_known_to_think, reads_as_reasoning
from tickmind.inference.served.reply import RawReply
from tickmind.inference.served.service import ApiCall
from tickmind.inference.served.status import StatusError
from tickmind.inference.served_model import RemoteModel
from tickmind.inference.speech import Sampling, Speech, Turn
from tickmind.inference.speech_filter import SpeechFilter

_ABOUT_ROLES = re.compile("system|role|developer|alternate", re.IGNORECASE)
_HOLD_S, _OPENING_CHARS = 0.5, 24
_TRY_AGAIN = "Give only the words that you say aloud, and state no number."

Habit = Literal["unknown", "unopened", "plain"]
"""Whether a model's replies begin with reasoning that has no opening tag."""


class _Listener:
    """Passes on what one stream says. Where the habit is unknown, it holds the text until that seems to be speech."""

    def __init__(self, output: SpeechFilter, sampling: Sampling, habit: Habit, model_name: str) -> None:
        self._may_think = is_known_to_think(model_name)
        self.filter, self.spoken = ReasoningFilter(holds=habit != "plain" or self._may_think), ""
        self.output, self._sampling, self._habit = output, sampling, habit
        self.has_said_enough = False
        self._pieces = 0
        self._hold: asyncio.TimerHandle | None = None

    @property
    def doubts_held_text(self) -> bool:
        is_likely = self._habit == "unopened" or (self._habit == "unknown" and self._may_think)
        return self.filter.holds and (is_likely or reads_as_reasoning(self.filter.held, self.output.character_name))

    def add(self, piece: RawReply) -> bool:
        """A server may have been given room for reasoning, so the reply's own limit is kept here."""
        if piece.has_reasoning:  # it comes apart from the text
            self.filter.has_reasoning = True
            self._show(self.filter.release())
        self._show(self.filter.add(piece.text))
        if self.filter.held and self._habit == "unknown" and not self._hold:
            self._hold = asyncio.get_running_loop().call_later(_HOLD_S, self._release_unless_doubted)
        if self._habit == "plain" and len(self.filter.held) >= _OPENING_CHARS:
            self._release_unless_doubted()
        has_used_tokens = self.filter.has_reasoning and self._pieces >= self._sampling.max_tokens
        self.has_said_enough = has_used_tokens or len(self.spoken) > self._sampling.max_chars
        return not (self.has_said_enough or self.output.is_over)

    def stop(self) -> None:
        if self._hold:
            self._hold.cancel()

    def finish(self, *, is_cut: bool) -> None:
        self._show(self.filter.finish()[: self._sampling.max_chars + 1])
        self.output.finish(is_cut=is_cut or self.has_said_enough)

    def _release_unless_doubted(self) -> None:
        if not self.doubts_held_text:
            self._show(self.filter.release()[: self._sampling.max_chars + 1])

    def _show(self, text: str) -> None:
        if text := text if self.spoken else text.lstrip():
            self.output.add(text)
            self.spoken, self._pieces = self.spoken + text, self._pieces + 1


class ServedSpeaker:
    def __init__(self, endpoint: Endpoint, description: RemoteModel) -> None:
        self._endpoint, self._description = endpoint, description
        self._habit: Habit = "unknown"
        self._takes_system: bool | None = None
        """`None` until a reply has shown it."""

    async def speak(self, speech: Speech, sampling: Sampling, say: Callable[[str], None], bill: list[Usage]) -> None:
        """A reply of which the filter has left nothing is asked for once more."""
        amounts = KnownAmounts(speech.facts())
        for turns in speech.turns, [*speech.turns, Turn("system", _TRY_AGAIN)]:
            output = SpeechFilter(speech, say, amounts)
            await self._speak_in_any_role(replace(speech, turns=turns), sampling, output, bill)
            if output.has_spoken or not output.has_begun:
                break
        self._endpoint.warn_of_unheeded({*sampling.given, *self._own_sampling()})

    async def _speak_in_any_role(
        self, speech: Speech, sampling: Sampling, output: SpeechFilter, bill: list[Usage]
    ) -> None:
        """Servers refuse a system turn in many words. So after a refusal, the persona is tried as the user's turn."""
        has_system = self._takes_system is not False
        try:
            await self._speak(self._call(speech, sampling, system=has_system), sampling, output, bill)
        except StatusError as error:
            if output.has_begun or not (has_system and self._may_be_about_roles(error)):
                raise
            await self._speak(self._call(speech, sampling, system=False), sampling, output, bill)
            has_system = False
        self._takes_system = has_system and self._takes_system is not False

    def _may_be_about_roles(self, error: StatusError) -> bool:
        if error.status not in (400, 422, 500, 502) or error.is_about_content:
            return False
        return bool(_ABOUT_ROLES.search(error.text)) or not (self._takes_system or error.is_about_length)

    def _own_sampling(self) -> dict[str, float]:
        options = {"temperature": self._description.temperature, "seed": self._description.seed}
        return {key: value for key, value in options.items() if value is not None}

    def _call(self, speech: Speech, sampling: Sampling, *, system: bool) -> ApiCall:
        options = {"temperature": sampling.temperature, "top_p": sampling.top_p, "seed": sampling.seed}
        options |= {key: value for key, value in self._own_sampling().items() if key not in sampling.given}
        return ApiCall(
            request.conversation(speech, system=system), sampling.max_tokens, options, self._description.timeout
        )

    async def _speak(self, call: ApiCall, sampling: Sampling, output: SpeechFilter, bill: list[Usage]) -> None:
        """A model that has spent all of its tokens before its first word is asked again, with room to reason."""
        has_room = self._endpoint.needs_room
        listener, reply = await self._listen(call, sampling, output, bill, has_room=has_room)
        if not listener.spoken and not has_room and reply.ending != "filtered":
            was_silent = not reply.text.strip()  # some servers count reasoning that they do not send
            listener, reply = await self._listen(call, sampling, output, bill, has_room=True)
            self._endpoint.needs_room |= was_silent or listener.filter.has_reasoning
        self._endpoint.needs_room |= listener.filter.has_reasoning and reply.ending == "cut"

    async def _listen(
        self, call: ApiCall, sampling: Sampling, output: SpeechFilter, bill: list[Usage], *, has_room: bool
    ) -> tuple[_Listener, RawReply]:
        listener = _Listener(output, sampling, self._habit, self._description.name)
        try:
            reply = await self._endpoint.send(call.with_room() if has_room else call, bill, listener.add)
        except BrokenOff:
            if not listener.doubts_held_text:
                listener.finish(is_cut=False)
            raise
        finally:
            listener.stop()
        is_whole = reply.ending in (None, "whole")
        if is_whole or not listener.doubts_held_text:
            listener.finish(is_cut=not is_whole)
        if listener.filter.lacked_opening:
            self._habit = "unopened"
        elif self._habit == "unknown" and listener.spoken and (is_whole or listener.filter.has_reasoning):
            self._habit = "plain"
        return listener, reply

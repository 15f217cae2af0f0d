"""Carrying out the call that a reply makes, on the game's thread."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping

from tickmind.decision.checks import shown
from tickmind.dialogue.action import Action
from tickmind.dialogue.reply import Reply
from tickmind.inference.calls import Call, checked_arguments

log = logging.getLogger("tickmind")


class Deferred:
    """What a `run` returns whose result comes later, as from an engine's client."""

    def __init__(self) -> None:
        self.settle: Callable[[object], None] = lambda _: None
        """Takes the result, or an exception."""


class Performance:
    def __init__(
        self, actions: Mapping[str, Action], reply: Reply, note: Callable[[str], None], counts: Counter[str]
    ) -> None:
        self.has_begun = self.is_pending = False
        self._actions, self._reply, self._note, self._counts = actions, reply, note, counts
        self._unannounced: str | None = None
        reply._perform = self._perform

    def note_first_word(self) -> None:
        """An action with no `run` is the game's to carry out, so it counts only once the character speaks to it."""
        if self._unannounced:
            self._reply.action, self._unannounced = self._unannounced, None
            self._counts["actions"] += 1

    def _perform(self, call: Call) -> None:
        """Raises `LookupError` for a call that was not on offer, which only a recording can hold."""
        if self.has_begun or not call.action:
            return
        self.has_begun, action = True, self._actions[call.action]
        if call.obstacle:
            self._counts["asked_back"] += call.obstacle == "unsure"
            return
        if checked_arguments(call.action, action._spec, call.arguments) != call:
            raise LookupError(call.arguments)
        self._reply._arguments = action._as_given(call.arguments)
        if action.run is None:
            self._unannounced = call.action
            return
        self._reply.action, self.is_pending = call.action, True
        try:
            result: object = action.run(**self._reply._arguments)
        except Exception as error:
            log.warning("the action %s raised, so the character says that it failed", call.action, exc_info=True)
            result = error
        except BaseException:
            self._settle(RuntimeError("it was interrupted"))
            raise
        if isinstance(result, Deferred):
            result.settle = self._settle
        else:
            self._settle(result)

    def _settle(self, result: object) -> None:
        """What has been done is remembered, even if the reply has been cancelled meanwhile."""
        reply, self.is_pending = self._reply, False
        if result is False:
            result = RuntimeError("its run returned False")
        elif not isinstance(result, str | bool | Exception | None):
            log.warning("the action %s must return what happened in words; got %s", reply.action, shown(result))
        self._counts["actions_failed" if isinstance(result, Exception) else "actions"] += 1
        if isinstance(result, Exception):
            reply.action, reply.error = None, result
        elif isinstance(result, str) and result.strip():
            reply.result = result
            self._note(result.encode(errors="replace").decode())

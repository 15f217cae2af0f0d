"""One client's conversations."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from cachetools import FIFOCache

from tickmind.decision.checks import shown
from tickmind.dialogue.action import Action
from tickmind.dialogue.conversation import Conversation
from tickmind.dialogue.performance import Deferred
from tickmind.dialogue.reply import Reply
from tickmind.mind import Mind
from tickmind.search.jobs import Document, Lore
from tickmind.search.lore import text_document
from tickmind.server.follower import Send
from tickmind.server.limits import MAX_CONVERSATIONS, Refusal, check_room
from tickmind.server.messages import Actions, CallResult, Dialogue, End, Note, Say, Talk, Warm, options

_ACTED = "action", "arguments"
_SAID = "status", "text", *_ACTED, "result", "source", "sources"


class ClientConversations:
    def __init__(self, mind: Mind, lore_files: Mapping[str, Lore], send: Send) -> None:
        """A client may name only those files, so it can have no other read out to it."""
        self._mind, self._lore_files, self._send = mind, lore_files, send
        self._conversations: dict[str, Conversation] = {}
        self._replies: dict[str, tuple[str, Reply]] = {}
        """By id, each with that of its conversation."""
        self._calls = FIFOCache[str, tuple[str, Deferred]](4 * MAX_CONVERSATIONS)
        """The same. One outlives its reply, since a result may cross a cancellation."""
        self._filled: set[str] = set()

    def take(self, message: Dialogue) -> None:
        match message:
            case Talk(talk):
                check_room(len(self._conversations.keys() - {talk}), MAX_CONVERSATIONS, "conversations")
                given = options(message, "talk", "memory", "lore", "lore_files")
                conversation = self._mind.talk(**given, lore=self._lore(message))
                if message.memory:
                    conversation.load(message.memory)
                self._end(talk)
                self._conversations[talk] = conversation
            case Say(id, talk):
                self.cancel(id)
                actions = self._actions(message.actions, id, talk)
                reply = self._find(talk).reply_to(**options(message, "id", "talk", "actions"), actions=actions)
                self.advance()
                self._replies[id] = talk, reply
            case CallResult(id, text, failed) if id in self._calls:
                talk, deferred = self._calls.pop(id)
                deferred.settle(RuntimeError("the client could not carry it out") if failed else text)
                self._send_memory(talk, settled=id)
            case Note(talk, text):
                self._find(talk).note(text)
                self._send_memory(talk)
            case Warm(talk, context, actions_given):
                self._find(talk).warm(context=context, actions=self._actions(actions_given, "", talk))
            case End(talk):
                self._end(talk)

    def cancel(self, id: str) -> None:
        if id in self._replies:
            self._replies[id][1].cancel()
            self.advance()

    def advance(self) -> None:
        for id, (talk, reply) in list(self._replies.items()):
            if reply.filler and id not in self._filled:
                self._filled.add(id)
                self._send("filler", id=id, text=reply.filler)
            if text := reply.take():
                sentences = reply.take_sentences()
                self._send("token", id=id, text=text, sentences=sentences, **_fields(reply, _ACTED))
            if reply.done:
                del self._replies[id]
                self._filled.discard(id)
                self._send_memory(talk)  # first, since a game may save as soon as the reply is over
                self._send("said", id=id, sentences=reply.take_sentences(), **_fields(reply, _SAID))

    def leave(self) -> None:
        for talk in list(self._conversations):
            self._end(talk)

    def _lore(self, message: Talk) -> list[Document]:
        if unknown := set(message.lore_files or ()) - self._lore_files.keys():
            raise Refusal(404, f"the server has no lore {shown(sorted(unknown))}; give it to serve with --lore")
        files = [document for name in message.lore_files or () for document in self._lore_files[name]]
        return [*(text_document(text, place) for place, text in enumerate(message.lore or ())), *files]

    def _actions(self, given: Actions, id: str, talk: str) -> dict[str, str | Action]:
        actions: dict[str, str | Action] = {}
        for name, form in (given or {}).items():
            if isinstance(form, str):
                actions[name] = form
            else:
                run: Any = partial(self._call, id, talk, name) if form.run else None
                actions[name] = Action(form.words, arguments=form.arguments, run=run, examples=form.examples)
        return actions

    def _call(self, id: str, talk: str, action: str, /, **arguments: object) -> Deferred:
        self._calls[id] = talk, (deferred := Deferred())
        self._send("call", id=id, action=action, arguments=arguments)
        return deferred

    def _end(self, talk: str) -> None:
        if conversation := self._conversations.pop(talk, None):
            conversation._stop()
            self.advance()

    def _send_memory(self, talk: str, settled: str | None = None) -> None:
        """`settled` tells a client which result has arrived, since the memory after a note may cross that result."""
        if conversation := self._conversations.get(talk):
            self._send("memory", talk=talk, memory=conversation.save(), settled=settled)

    def _find(self, talk: str) -> Conversation:
        if talk not in self._conversations:
            raise Refusal(404, f"there is no conversation {shown(talk)}; open it with a message of the type talk")
        return self._conversations[talk]


def _fields(reply: Reply, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(reply, name) for name in names}

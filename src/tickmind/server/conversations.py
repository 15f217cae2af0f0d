"""One client's conversations."""

from tickmind.decision.checks import shown
from tickmind.dialogue.conversation import Conversation
from tickmind.dialogue.reply import Reply
from tickmind.mind import Mind
from tickmind.server.follower import Send
from tickmind.server.limits import MAX_CONVERSATIONS, Refusal, check_room
from tickmind.server.messages import Dialogue, End, Note, Say, Talk, Warm, options


class ClientConversations:
    def __init__(self, mind: Mind, send: Send) -> None:
        self._mind, self._send = mind, send
        self._conversations: dict[str, Conversation] = {}
        self._replies: dict[str, tuple[str, Reply]] = {}
        """By id, each with that of its conversation."""
        self._filled: set[str] = set()

    def take(self, message: Dialogue) -> None:
        match message:
            case Talk(talk):
                check_room(len(self._conversations.keys() - {talk}), MAX_CONVERSATIONS, "conversations")
                conversation = self._mind.talk(**options(message, "talk", "memory"))
                if message.memory:
                    conversation.load(message.memory)
                self._end(talk)
                self._conversations[talk] = conversation
            case Say(id, talk):
                self.cancel(id)
                reply = self._find(talk).reply_to(**options(message, "id", "talk"))
                self.advance()
                self._replies[id] = talk, reply
            case Note(talk, text):
                self._find(talk).note(text)
                self._send_memory(talk)
            case Warm(talk, context):
                self._find(talk).warm(context=context)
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
                self._send("token", id=id, text=text, action=reply.action)
            if reply.done:
                del self._replies[id]
                self._filled.discard(id)
                self._send_memory(talk)  # first, since a game may save as soon as the reply is over
                self._send(
                    "said", id=id, status=reply.status, text=reply.text, action=reply.action, source=reply.source
                )

    def leave(self) -> None:
        for talk in list(self._conversations):
            self._end(talk)

    def _end(self, talk: str) -> None:
        if conversation := self._conversations.pop(talk, None):
            conversation._stop()
            self.advance()

    def _send_memory(self, talk: str) -> None:
        if conversation := self._conversations.get(talk):
            self._send("memory", talk=talk, memory=conversation.save())

    def _find(self, talk: str) -> Conversation:
        if talk not in self._conversations:
            raise Refusal(404, f"there is no conversation {shown(talk)}; open it with a message of the type talk")
        return self._conversations[talk]

"""Telling a model's reasoning from what it says, where a server leaves both in one text."""

import codecs
import re

_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[think]": "[/think]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_ANSWER_TAGS = "<answer>", "</answer>"
_ALL_TAGS = *_TAGS, *_TAGS.values(), "assistantfinal", *_ANSWER_TAGS  # gpt-oss's end, with its tokens stripped
_TAG = re.compile("|".join(map(re.escape, _ALL_TAGS)), re.IGNORECASE | re.ASCII)
_BEGINNINGS = frozenset(tag[:length] for tag in _ALL_TAGS for length in range(1, len(tag)))
_LONGEST = max(map(len, _ALL_TAGS))

_THINKING_NAMES = re.compile(
    r"think|reason|qwen-?3|qwq|r1|deepseek|magistral|gpt-oss|glm|nemotron|minimax|kimi|smollm3", re.IGNORECASE
)
_THINKING_ALOUD = re.compile(
    r"\s*(ok(ay)?\b|al(l )?right\b|hm+\b|first\b|so,|let('s| me)\b|(i|we) (need|must|should|have to|are)\b|"
    r"the (user|player)\b|thinking\b|here's a thinking|analysis)",
    re.IGNORECASE,
)
_OUT_OF_CHARACTER = re.compile(
    r"\b(the (user|player)|in character|role-?play|system prompt|(my|the) (response|reply)|respond (as|in|with))\b",
    re.IGNORECASE,
)


def is_known_to_think(model_name: str) -> bool:
    return bool(_THINKING_NAMES.search(model_name))


def reads_as_reasoning(text: str, character_name: str) -> bool:
    """A guess, for a text with no opening tag."""
    is_about_character = bool(character_name) and text.lstrip().startswith(character_name.split()[0])
    return is_about_character or bool(_THINKING_ALOUD.match(text) or _OUT_OF_CHARACTER.search(text))


class ReasoningFilter:
    """Takes a reply piece by piece. It also joins the halves of a character that JSON has sent apart."""

    def __init__(self, *, holds: bool) -> None:
        self.holds = holds
        """Whether text is kept back. Some templates open the reasoning themselves, so that only its end is marked."""
        self.held = ""
        self.has_reasoning = self.lacked_opening = False
        self._decode = codecs.getincrementaldecoder("utf-16-le")("replace").decode
        self._is_inside = False
        self._unread = ""
        """What may be the beginning of a tag."""

    def add(self, piece: str) -> str:
        """Returns what may be shown."""
        text, shown = self._unread + self._decode(piece.encode("utf-16-le", "surrogatepass")), ""
        at = 0
        for tag in _TAG.finditer(text):
            shown += self._take(text[at : tag.start()])
            at, is_opening = tag.end(), tag[0].lower() in _TAGS
            if tag[0].lower() in _ANSWER_TAGS:
                continue
            if not (is_opening or self._is_inside):
                self.lacked_opening = self.has_reasoning = True
                self.held = shown = ""
            self._is_inside = is_opening
            if not self.held.strip():
                self.holds, self.held = False, ""
        ends = range(max(len(text) - _LONGEST, at), len(text))
        end = next((end for end in ends if text[end:].lower() in _BEGINNINGS), len(text))
        self._unread = text[end:]
        return shown + self._take(text[at:end])

    def release(self) -> str:
        """What was held has turned out to be no reasoning."""
        self.holds, held, self.held = False, self.held, ""
        return held

    def finish(self) -> str:
        unread, self._unread = self._unread, ""
        return self.release() + self._take(unread)

    def _take(self, text: str) -> str:
        if self._is_inside:
            self.has_reasoning |= bool(text.strip())
        elif self.holds:
            self.held += text
        else:
            return text
        return ""


def split_reasoning(text: str) -> tuple[bool, str]:
    """Of a whole reply: whether it has reasoning, and all that is none."""
    reply = ReasoningFilter(holds=False)
    said = reply.add(text) + reply.finish()
    return reply.has_reasoning, said

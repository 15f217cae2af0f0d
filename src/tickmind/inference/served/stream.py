"""From a stream's pieces to what the player may see."""

import codecs

_OPEN, _CLOSE = "<think>", "</think>"


class ReasoningFilter:
    """Leaves out an opening block of reasoning, and joins the halves of a character that JSON has sent apart."""

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-16-le")("replace").decode
        self._held: str | None = ""

    def add(self, piece: str) -> str:
        text = self._decode(piece.encode("utf-16-le", "surrogatepass"))
        if self._held is None:
            return text
        self._held = text = (self._held + text).lstrip()
        if _OPEN.startswith(text) or (text.startswith(_OPEN) and _CLOSE not in text):
            return ""
        self._held = None
        return text.partition(_CLOSE)[2] if text.startswith(_OPEN) else text

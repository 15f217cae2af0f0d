"""A server's errors, and whether each is the fault of one request, of the moment, or of the setup."""

import contextlib
import json
import re
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from tickmind.inference.model import Failure

_MAX_CHARS = 2000
_REJECTIONS_TO_GIVE_UP = 5
_LONGEST_RETRY_AFTER_S = 3600.0
_BUSY = 429, 503, 529
_SET_UP_WRONGLY = {401: "the key is wrong", 404: "the model's name or the URL is wrong"}
_STATUS_OF_KIND = {"overloaded_error": 529, "rate_limit_error": 429, "invalid_request_error": 400}
_ABOUT_LENGTH = re.compile("context|too (long|large|many tokens)", re.IGNORECASE)
_ABOUT_CONTENT = re.compile(
    "flagged|moderation|guardrail|content.?(filter|policy|management|safety)|(inappropriate|sensitive|unsafe) content",
    re.IGNORECASE,
)
_ABOUT_CREDIT = re.compile("insufficient.(quota|credits|balance)|credit balance", re.IGNORECASE)


@dataclass
class StatusError(Exception):
    """The server answered with an error."""

    status: int
    text: str
    retry_after: str | None = None

    @classmethod
    def of(cls, response: httpx2.Response) -> "StatusError":
        try:
            text = _words(response.json()["error"])
        except (ValueError, LookupError, TypeError, RecursionError):
            text = response.text[:_MAX_CHARS]
        return cls(response.status_code, text, response.headers.get("retry-after"))

    @classmethod
    def in_body(cls, error: Any) -> "StatusError":
        """For one that came after the status 200 had been sent."""
        fields = error if isinstance(error, dict) else {}
        code, status = str(fields.get("code")), _STATUS_OF_KIND.get(str(fields.get("type")), 502)
        return cls(int(code) if re.fullmatch("[45][0-9][0-9]", code) else status, _words(error))

    @property
    def is_about_content(self) -> bool:
        return self.status != 429 and bool(_ABOUT_CONTENT.search(self.text))

    @property
    def is_about_length(self) -> bool:
        return self.status == 413 or bool(_ABOUT_LENGTH.search(self.text))


class StatusReader:
    """Some servers answer a wrong name or key with a plain 400, and some one bad input with a 403."""

    def __init__(self, key_advice: str) -> None:
        self.has_answered = False
        self._key_advice, self._rejections = key_advice, 0

    def note_answer(self) -> None:
        self.has_answered, self._rejections = True, 0

    def failure(self, error: StatusError, *, is_divisible: bool) -> Failure:
        """A request that `is_divisible` is about to be tried in halves, so it says little about the server."""
        status, cause = error.status, f"the server says {error.status}: {error.text}"
        if error.is_about_content:
            return Failure(cause, lasting=True, is_refusal=True)
        if status in _BUSY or (status == 402 and error.retry_after):
            if not _ABOUT_CREDIT.search(error.text):
                return Failure(cause, fault="busy", retry_after_s=_seconds(error.retry_after))
        elif status >= 500:
            return Failure(cause, fault="error")
        elif status == 408:
            return Failure(cause, fault="down")
        if reason := self._fault_of_setup(error, is_divisible=is_divisible):
            return Failure(f"{reason}; {cause}", fault="setup")
        return Failure(cause, lasting=True, is_refusal=self.has_answered and not error.is_about_length)

    def _fault_of_setup(self, error: StatusError, *, is_divisible: bool) -> str | None:
        if error.status == 402 or _ABOUT_CREDIT.search(error.text):
            return "the account has no credit left"
        if error.status in (401, 403) and self._key_advice and not self.has_answered:
            return self._key_advice
        if error.status in _SET_UP_WRONGLY or error.status < 400:
            return _SET_UP_WRONGLY.get(error.status, "the URL has moved")
        self._rejections += not (is_divisible or error.is_about_length)
        if error.status == 403 and (
            self._rejections >= _REJECTIONS_TO_GIVE_UP or not (self.has_answered or is_divisible)
        ):
            return "the key may not use it"
        if self._rejections >= _REJECTIONS_TO_GIVE_UP and not self.has_answered:
            return "it has rejected every request, so its name may be wrong"
        return None


def _words(error: Any) -> str:
    """OpenRouter's metadata repeats a flagged input, which a player may have typed. So only its cause is taken."""
    if not (isinstance(error, dict) and isinstance(error.get("message"), str)):
        return (error if isinstance(error, str) else json.dumps(error))[:_MAX_CHARS]
    metadata = error["metadata"] if isinstance(error.get("metadata"), dict) else {}
    details = error.get("code"), error.get("param"), metadata.get("raw"), "flagged" * ("flagged_input" in metadata)
    named = ", ".join(each for each in details if each and isinstance(each, str))
    return f"{error['message']} ({named})"[:_MAX_CHARS] if named else error["message"][:_MAX_CHARS]


def _seconds(retry_after: str | None) -> float | None:
    """The header holds either seconds or a date."""
    for read in float, lambda date: parsedate_to_datetime(date).timestamp() - time.time():
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            if (seconds := read(retry_after or "")) >= 0:
                return float(min(seconds, _LONGEST_RETRY_AFTER_S))
    return None

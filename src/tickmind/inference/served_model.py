"""Descriptions of models behind a server. The worker builds the makers' clients from them."""

import json
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from ipaddress import ip_address
from typing import Any, ClassVar
from urllib.parse import urlsplit

from tickmind.decision import checks
from tickmind.errors import DefinitionError
from tickmind.extras import need_extra
from tickmind.inference.budget import Budget, check_budget
from tickmind.inference.identity import SAMPLE_QUERY, SAMPLE_SPEC, Identity, digest
from tickmind.inference.served import request

_OWN_KEYS = frozenset(["model", "messages", "system", "stream"])


@dataclass(frozen=True, slots=True)
class RemoteModel:
    name: str
    _: KW_ONLY
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 10.0
    concurrency: int = 4
    budget: Budget | None = None
    on_device: bool = False
    """Its server runs on the player's machine. An address on loopback does not prove that, since it may be a proxy."""
    temperature: float | None = None
    seed: int | None = None
    extra_body: Mapping[str, Any] | None = field(default=None, repr=False, hash=False)
    """More keys for the body of each request. One whose value is `None` is left out of it."""
    _sdk: ClassVar[str]
    """The name of the maker's package, of the extra that installs it, and in capitals of its variables."""
    _makers_url: ClassVar[str]

    def __post_init__(self) -> None:
        keep = partial(object.__setattr__, self)
        keep("name", checks.text(self.name, "a model's name"))
        keep("timeout", checks.number(self.timeout, "timeout", 0.001))
        keep("concurrency", checks.count(self.concurrency, "concurrency", 1, 1024))
        checks.flag(self.on_device, "on_device")
        check_budget(self.budget)
        if self.temperature is not None:
            keep("temperature", checks.number(self.temperature, "temperature", 0, 2))
        if self.seed is not None:
            keep("seed", checks.count(self.seed, "seed", 0, 2**63 - 1))
        if self.seed is not None and isinstance(self, AnthropicModel):
            raise DefinitionError("Anthropic's messages take no seed; leave it out")
        # No message below shows the value, since it may hold a secret.
        if self.extra_body is not None:
            keep("extra_body", _plain_body(self.extra_body))
        if self.api_key is not None and not (isinstance(self.api_key, str) and self.api_key.isascii()):
            raise DefinitionError("api_key must be a text of ASCII characters")
        if self.base_url is not None and not _is_plain_url(self.base_url):
            raise DefinitionError("base_url must look like http://localhost:11434/v1, with no password or query in it")
        need_extra(self._sdk, f"the served model {self.name}", self._sdk)

    @property
    def _url(self) -> str:
        return (self.base_url or self._variable("BASE_URL") or self._makers_url).rstrip("/")

    @property
    def _is_on_loopback(self) -> bool:
        host = ""
        try:
            address = ip_address(host := urlsplit(self._url).hostname or "")
        except ValueError:
            return host.rpartition(".")[2] == "localhost"
        return address.is_loopback or address.is_unspecified

    @property
    def _is_paid(self) -> bool:
        return not self._is_on_loopback or bool(self.budget and self.budget.prices)

    def _variable(self, name: str) -> str:
        return os.environ.get(f"{self._sdk.upper()}_{name}", "").strip()

    def _identity(self) -> Identity:
        name, wording = f"{type(self).__name__} {self.name}", request.message(SAMPLE_SPEC, SAMPLE_QUERY)
        extra_body = json.dumps(self.extra_body or {}, sort_keys=True)
        return Identity(name, digest(self._url, self.temperature or 0.0, self.seed, extra_body, wording))


class OpenAIModel(RemoteModel):
    """A model of OpenAI's, or on any server that speaks its chat completions."""

    __slots__ = ()
    _sdk, _makers_url = "openai", "https://api.openai.com/v1"


class AnthropicModel(RemoteModel):
    """A model of Anthropic's, or on any server that speaks its messages."""

    __slots__ = ()
    _sdk, _makers_url = "anthropic", "https://api.anthropic.com"


def _plain_body(given: object) -> dict[str, Any]:
    try:
        body = json.loads(json.dumps(dict(given), allow_nan=False)) if isinstance(given, Mapping) else None
    except (TypeError, ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise DefinitionError("extra_body must be a mapping that can be written as JSON")
    if taken := sorted(_OWN_KEYS.intersection(body)):
        raise DefinitionError(f'extra_body cannot set "{taken[0]}", which tickmind fills in for each request')
    return body


def _is_plain_url(url: object) -> bool:
    if not isinstance(url, str) or not url.isprintable():
        return False
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(usable) and not (parts.username or parts.password or parts.query)

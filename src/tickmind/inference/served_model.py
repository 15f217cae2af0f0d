"""Descriptions of models behind a server. The worker builds the makers' clients from them."""

from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar
from urllib.parse import urlsplit

from tickmind.decision import checks
from tickmind.errors import DefinitionError
from tickmind.extras import need_extra
from tickmind.inference.budget import Budget, check_budget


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
    _sdk: ClassVar[str]
    """The name of the maker's package, and of the extra that installs it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", checks.text(self.name, "a model's name"))
        object.__setattr__(self, "timeout", checks.number(self.timeout, "timeout", 0.001))
        object.__setattr__(self, "concurrency", checks.count(self.concurrency, "concurrency", 1, 1024))
        checks.flag(self.on_device, "on_device")
        check_budget(self.budget)
        # Neither message shows the value, since either may hold a secret.
        if self.api_key is not None and not (isinstance(self.api_key, str) and self.api_key.isascii()):
            raise DefinitionError("api_key must be a text of ASCII characters")
        if self.base_url is not None and not _is_plain_url(self.base_url):
            raise DefinitionError("base_url must look like http://localhost:11434/v1, with no password or query in it")
        need_extra(self._sdk, f"the served model {self.name}", self._sdk)

    def _identity(self) -> str:
        """Not the address: a model stays the same when its server moves to another port."""
        return f"{type(self).__name__} {self.name}"


class OpenAIModel(RemoteModel):
    """A model of OpenAI's, or on any server that speaks its chat completions. The key may be in OPENAI_API_KEY."""

    __slots__ = ()
    _sdk = "openai"


class AnthropicModel(RemoteModel):
    """A model of Anthropic's, or on any server that speaks its messages. The key may be in ANTHROPIC_API_KEY."""

    __slots__ = ()
    _sdk = "anthropic"


def _is_plain_url(url: object) -> bool:
    if not isinstance(url, str) or not url.isprintable():
        return False
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(usable) and not (parts.username or parts.password or parts.query)

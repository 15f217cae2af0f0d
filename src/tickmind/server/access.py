"""Who may use the server."""

import contextlib
import hmac
from functools import lru_cache, partial
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from tickmind.decision.checks import shown
from tickmind.server.limits import Rate, Refusal

_MAX_ADDRESSES = 4096


class AccessControl:
    def __init__(self, token: str | None, max_rate: int) -> None:
        self._token, self.has_token = token, bool(token)
        self._rate_of = lru_cache(_MAX_ADDRESSES)(partial(_new_rate, max_rate))

    def check(self, connection: HTTPConnection, now_s: float) -> None:
        headers = connection.headers
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self._token.encode()):
                raise Refusal(401, "this server needs its token, in the header Authorization: Bearer TOKEN")
        elif not is_loopback(_host_name(host := headers.get("host", ""))):
            raise Refusal(403, f"the Host must be localhost or a loopback address; got {shown(host)}")
        elif "origin" in headers and "tickmind-client" not in headers:
            raise Refusal(403, "a request with an Origin comes from a web page, which may not use this server")
        self._rate_of(connection.client and connection.client.host).check(now_s)


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"


def _host_name(header: str) -> str:
    with contextlib.suppress(ValueError):
        return urlsplit(f"//{header}").hostname or ""
    return ""


def _new_rate(per_s: int, _address: str | None) -> Rate:
    return Rate(per_s)

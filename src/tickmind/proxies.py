"""The environment's proxy variables."""

import os
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def drop_unused_socks_proxies(url: str) -> None:
    """httpx sets up every proxy that the environment names, and raises for a SOCKS one that it cannot speak.

    This changes the environment, so it is for a worker or a command, and not for the game's process.
    """
    parts, proxies = urlsplit(url), getproxies()
    used = None if proxy_bypass(parts.netloc) else proxies.get(parts.scheme) or proxies.get("all")
    for name, value in list(os.environ.items()):
        if name.lower().endswith("_proxy") and value.lower().startswith("socks") and value != used:
            del os.environ[name]

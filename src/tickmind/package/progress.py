"""A bar on a terminal, and one line for each stage in a log."""

import functools
import logging
import sys
from typing import Any

from tqdm import tqdm


def announce(stage: str) -> None:
    logging.getLogger("tickmind").info("tickmind: %s", stage)


def bar(stage: str, **options: Any) -> "tqdm[Any]":
    progress = tqdm(desc=f"tickmind: {stage}", disable=None, **options)
    if progress.disable:
        announce(stage)
    return progress


def announce_model(stage: str, done: float) -> None:
    """A watcher for the converter, which draws its own bars on a terminal."""
    if not sys.stderr.isatty():
        _announce_once(f"{stage} the model")


_announce_once = functools.lru_cache(1)(announce)

"""What can be seen of a function without calling it: its code, and the values that the code reads."""

import contextlib
import dis
import hashlib
import inspect
import sys
from collections import deque
from collections.abc import Container, Iterable, Iterator, Mapping
from enum import Enum
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

_MAX_VALUES = 200_000
_INSTALLED = frozenset(["site-packages", "dist-packages"])
_MUTATORS = frozenset(["add", "append", "appendleft", "clear", "extend", "insert", "pop", "setdefault", "update"])


def of_code(part: object, depth: int = 0) -> object:
    """Its code, and the plain values that are bound into it. Stores are filed under this, so it must not change."""
    inner: Iterable[object]
    match part:
        case str() | int() | float() | None:
            return part
        case _ if depth > 8:
            return None
        case tuple():
            inner = part
        case frozenset():
            inner = sorted(map(repr, part))
        case CodeType():
            inner = part.co_code.hex(), part.co_names, part.co_consts
        case FunctionType():
            inner = part.__code__, part.__defaults__, *(part.__kwdefaults__ or {}).items(), *_constants(part)
        case MethodType():
            inner = (part.__func__,)
        case partial():
            inner = part.func, part.args, *part.keywords.items()
        case _:
            inner = (type(part).__call__,) if callable(part) and not depth else ()
    return [of_code(each, depth + 1) for each in inner]


def of_data(function: object) -> list[object]:
    """The attributes, globals and containers that it reads, and the functions of the user's modules that it calls.

    What the code itself changes, such as a log of its calls, is left out.
    """
    reads = _Reads(function)
    return reads.values(function, reads.names)


class _Reads:
    """Follows names from the code to values, and from functions among those to more names."""

    def __init__(self, root: object) -> None:
        self.names = {"__call__"}
        self._assigned: set[str] = set()
        self._module = getattr(root.func if isinstance(root, partial) else root, "__module__", None)
        known: set[str] = set()
        while known != self.names:  # a method that is found late may name attributes of an object that was seen early
            known = set(self.names)
            self.values(root, known)

    def values(self, root: object, names: set[str]) -> list[object]:
        found: list[object] = []
        waiting, seen, attributes = deque([root]), dict[int, object](), sorted(names)
        while waiting and len(found) + len(waiting) < _MAX_VALUES:
            value = waiting.popleft()
            if (plain := _plain(value)) is not None:
                found.append(plain)
            elif id(value) not in seen:
                seen[id(value)] = value
                parts = list(self._parts(value, attributes))
                found.append(len(parts))
                waiting += parts[: _MAX_VALUES // 2]
        return found

    def _parts(self, value: object, attributes: list[str]) -> Iterable[object]:
        match value:
            case tuple():
                return value
            case Mapping() | list() | set() | frozenset() | np.ndarray():
                return _contents(value)
            case partial():
                return value.func, *value.args, *value.keywords.items()
            case MethodType():
                return value.__func__, value.__self__
            case FunctionType():
                is_followed = value.__module__ == self._module or _is_the_users(sys.modules.get(value.__module__))
                return self._read_by(value) if is_followed else ()
            case property():
                return (value.fget,)
            case ModuleType() if not _is_the_users(value):
                return ()
            case _ if type(value).__module__.partition(".")[0] == "pandas":
                return _pandas_contents(value)
        return [each for name in attributes if name not in self._assigned for each in _attribute(value, name)]

    def _read_by(self, function: FunctionType) -> Iterator[object]:
        read_globals, steps = [], list(_instructions(function.__code__))
        for step in steps:
            if step.opname in ("STORE_ATTR", "STORE_GLOBAL"):
                self._assigned.add(step.argval)
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                self.names.add(step.argval)
            elif step.opname == "LOAD_GLOBAL":
                read_globals.append(step.argval)
        self._assigned |= set(_changed_in_place(steps))
        yield repr(of_code(function.__code__))
        yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
        yield from _constants(function, self._assigned)
        yield from (function.__globals__.get(name) for name in read_globals if name not in self._assigned)


def _is_the_users(module: ModuleType | None) -> bool:
    if module is None or not (file := vars(module).get("__file__")):
        return False
    package = module.__name__.partition(".")[0]
    return (
        package != "tickmind" and package not in sys.stdlib_module_names and _INSTALLED.isdisjoint(PurePath(file).parts)
    )


def _pandas_contents(value: Any) -> Iterable[object]:
    """Of a data frame, a series or an index."""
    if not hasattr(value, "to_numpy"):
        return ()
    labels = [axis.tolist() for axis in getattr(value, "axes", ())]
    values = np.asarray(value.to_numpy())
    return labels, values.tolist() if values.dtype.hasobject else values


def _changed_in_place(steps: list[dis.Instruction]) -> Iterator[str]:
    """The names of the containers that the code adds to. Each is the last one loaded where that statement begins."""
    loaded: dict[object, str] = {}
    for step in steps:
        start = step.positions and (step.positions.lineno, step.positions.col_offset)
        is_method = step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _MUTATORS
        if (is_method or step.opname == "STORE_SUBSCR") and start in loaded:
            yield loaded[start]
        elif step.opname in ("LOAD_ATTR", "LOAD_GLOBAL", "LOAD_DEREF"):
            loaded[start] = step.argval


def _plain(value: object) -> str | None:
    if isinstance(value, str | bytes | int | float | Enum | PurePath | range | np.generic | None):
        return repr(value)
    return None


def _contents(container: object) -> Iterable[object]:
    """Each is copied in one step, since the game's thread may be changing it."""
    match container:
        case np.ndarray() if not container.dtype.hasobject:
            return (hashlib.sha256(container.tobytes()).digest(),)
        case set() | frozenset():
            return sorted(filter(None, map(_plain, list(container))))
        case dict():
            return list(container.copy().items())
        case list():
            return container.copy()
    return ()


def _attribute(owner: object, name: str) -> list[object]:
    """With none of the owner's code being run."""
    try:
        value = inspect.getattr_static(owner, name)
        return [name, value.__get__(owner) if isinstance(value, MemberDescriptorType) else value]
    except (AttributeError, TypeError):
        return []


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _constants(function: FunctionType, changed: Container[str] = ()) -> Iterator[object]:
    """What it closes over, except what it assigns to, such as a count of its calls."""
    assigned = {step.argval for step in dis.get_instructions(function) if step.opname == "STORE_DEREF"}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in assigned and name not in changed:
            with contextlib.suppress(ValueError):  # not yet bound
                yield cell.cell_contents

"""The keys and values of all conversations, in one block of pages. What begins with the same tokens shares them."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq

from tickmind.convert.tree import Tree
from tickmind.errors import ModelError
from tickmind.inference.local.network import Feed, Memory, Network

PAGE_TOKENS = 16


@dataclass(slots=True, eq=False)
class _Page:
    place: int
    parent: "_Page | None"
    tokens: list[int] = field(default_factory=list)
    children: list["_Page"] = field(default_factory=list)
    readers: int = 0


@dataclass(slots=True, eq=False)
class Trail:
    """One sequence's way through the pages, which stay while it is open."""

    most_pages: int
    pages: list[_Page] = field(default_factory=list)
    length: int = 0

    def feed(self, tree: Tree, rows: Sequence[int]) -> Feed:
        return Feed(tree, rows, [page.place for page in self.pages], self.length)


class Pool:
    def __init__(self, network: Network, size_bytes: float) -> None:
        self._page_bytes = network.token_bytes * PAGE_TOKENS
        count = int(size_bytes // self._page_bytes)
        self.memory = network.memory(count, PAGE_TOKENS)
        self.tokens, self.evicted_tokens = count * PAGE_TOKENS, 0
        self._root, self._free, self._count = _Page(-1, None), list(reversed(range(count))), count
        self._idle: OrderedDict[_Page, None] = OrderedDict()
        """Least recently used first. A page goes in after its children, so the first is always a leaf."""
        self._open: list[Trail] = []

    @property
    def used_bytes(self) -> int:
        return self._page_bytes * (self._count - len(self._free))

    def open(self, tokens: Sequence[int], most_tokens: int) -> Trail | None:
        """One that holds as many of the tokens as are known, and can grow to that length. `None` if it must wait."""
        trail = Trail(-(-most_tokens // PAGE_TOKENS))
        if trail.most_pages > self._count:
            raise ModelError(
                f"the conversation is too long: {most_tokens:,} tokens with its reply, "
                f"and talk_memory holds {self.tokens:,}"
            )
        page, shared = self._follow(tokens, trail)
        promised = sum(other.most_pages - len(other.pages) for other in (*self._open, trail))
        if promised + sum(not each.readers for each in trail.pages) > len(self._free) + len(self._idle):
            return None
        self._open.append(trail)
        for each in trail.pages:
            self._hold(each)
        if page and shared == len(page.tokens) and not page.readers:  # the end of an earlier trail, which grows on
            trail.pages.append(self._hold(page))
            trail.length += shared
        elif page and shared:
            known = self.memory[:, :, page.place : page.place + 1, :shared].copy()
            self.extend(trail, page.tokens[:shared], known)
        return trail

    def extend(self, trail: Trail, tokens: Sequence[int], new: Memory) -> None:
        """`new` has the keys and values of those tokens, as one page."""
        done = 0
        while done < len(tokens):
            if trail.length == len(trail.pages) * PAGE_TOKENS:
                trail.pages.append(self._hold(self._new_page(trail.pages[-1] if trail.pages else self._root)))
            page, start = trail.pages[-1], trail.length % PAGE_TOKENS
            count = min(PAGE_TOKENS - start, len(tokens) - done)
            self.memory[:, :, page.place, start : start + count] = new[:, :, 0, done : done + count]
            page.tokens += tokens[done : done + count]
            trail.length, done = trail.length + count, done + count

    def read(self, trail: Trail, tokens: int) -> Memory:
        """A copy of its first keys and values, as one page."""
        return Feed(Tree(), [], [page.place for page in trail.pages], tokens).past_in(self.memory)

    def close(self, trail: Trail) -> None:
        self._open.remove(trail)
        for page in reversed(trail.pages):
            page.readers -= 1
            if not page.readers:
                self._idle[page] = None

    def _follow(self, tokens: Sequence[int], trail: Trail) -> tuple[_Page | None, int]:
        """Puts the whole pages that match on the trail. Returns the best next one, and how many of its tokens do."""
        page = self._root
        while True:
            wanted = tokens[trail.length : trail.length + PAGE_TOKENS]
            matches = ((sum(takewhile(bool, map(eq, each.tokens, wanted))), each) for each in page.children)
            shared, child = max(matches, key=lambda match: (match[0], -len(match[1].tokens)), default=(0, None))
            if child is None or shared < PAGE_TOKENS:
                return child if shared else None, shared
            trail.pages.append(page := child)
            trail.length += PAGE_TOKENS

    def _hold(self, page: _Page) -> _Page:
        page.readers += 1
        self._idle.pop(page, None)
        return page

    def _new_page(self, parent: _Page) -> _Page:
        if not self._free:
            oldest, _ = self._idle.popitem(last=False)
            assert oldest.parent
            oldest.parent.children.remove(oldest)
            self._free.append(oldest.place)
            self.evicted_tokens += len(oldest.tokens)
        parent.children.append(page := _Page(self._free.pop(), parent))
        return page

"""The keys and values of all conversations, in blocks. Sequences that begin with the same tokens share blocks.

A block is one page of the network's memory. The blocks form a prefix tree.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field

from tickmind.convert.tree import Tree, shared_length
from tickmind.errors import ModelError
from tickmind.inference.local.network import Feed, Memory, Network

BLOCK_TOKENS = 16


@dataclass(slots=True, eq=False)
class _Block:
    page: int
    parent: "_Block | None"
    tokens: list[int] = field(default_factory=list)
    children: list["_Block"] = field(default_factory=list)
    ref_count: int = 0


@dataclass(slots=True, eq=False)
class BlockTable:
    """The blocks of one sequence, in order. They are not evicted while the table is open."""

    max_blocks: int
    blocks: list[_Block] = field(default_factory=list)
    length: int = 0

    def feed(self, tree: Tree, rows: Sequence[int]) -> Feed:
        history = [token for block in self.blocks for token in block.tokens]
        return Feed(tree, rows, [block.page for block in self.blocks], self.length, history[: self.length])


class BlockManager:
    def __init__(self, network: Network, size_bytes: float) -> None:
        self._block_bytes = network.token_bytes * BLOCK_TOKENS
        count = int(size_bytes // self._block_bytes)
        self.memory = network.memory(count, BLOCK_TOKENS)
        self.tokens, self.evicted_tokens = count * BLOCK_TOKENS, 0
        self._root, self._free, self._count = _Block(-1, None), list(reversed(range(count))), count
        self._idle: OrderedDict[_Block, None] = OrderedDict()
        """Least recently used first. A block goes in after its children, so the first is always a leaf."""
        self._open: list[BlockTable] = []

    @property
    def used_bytes(self) -> int:
        return self._block_bytes * (self._count - len(self._free))

    def open(self, tokens: Sequence[int], most_tokens: int) -> BlockTable | None:
        """A table that holds the cached start of the tokens, and can grow to `most_tokens`. `None` if it must wait."""
        table = BlockTable(-(-most_tokens // BLOCK_TOKENS))
        if table.max_blocks > self._count:
            raise ModelError(
                f"the conversation is too long: {most_tokens:,} tokens with its reply, "
                f"and talk_memory holds {self.tokens:,}"
            )
        block, shared = self._match_prefix(tokens, table)
        promised = sum(other.max_blocks - len(other.blocks) for other in (*self._open, table))
        if promised + sum(not each.ref_count for each in table.blocks) > len(self._free) + len(self._idle):
            return None
        self._open.append(table)
        for each in table.blocks:
            self._hold(each)
        if block and shared == len(block.tokens) and not block.ref_count:  # the end of an earlier table, which grows on
            table.blocks.append(self._hold(block))
            table.length += shared
        elif block and shared:
            known = self.memory[:, :, block.page : block.page + 1, :shared].copy()
            self.extend(table, block.tokens[:shared], known)
        return table

    def extend(self, table: BlockTable, tokens: Sequence[int], new: Memory) -> None:
        """`new` has the keys and values of those tokens, as one page."""
        done = 0
        while done < len(tokens):
            if table.length == len(table.blocks) * BLOCK_TOKENS:
                table.blocks.append(self._hold(self._new_block(table.blocks[-1] if table.blocks else self._root)))
            block, start = table.blocks[-1], table.length % BLOCK_TOKENS
            count = min(BLOCK_TOKENS - start, len(tokens) - done)
            self.memory[:, :, block.page, start : start + count] = new[:, :, 0, done : done + count]
            block.tokens += tokens[done : done + count]
            table.length, done = table.length + count, done + count

    def read(self, table: BlockTable, tokens: int) -> Memory:
        """A copy of the table's first keys and values, as one page."""
        return Feed(Tree(), [], [block.page for block in table.blocks], tokens).past_in(self.memory)

    def close(self, table: BlockTable) -> None:
        self._open.remove(table)
        for block in reversed(table.blocks):
            block.ref_count -= 1
            if not block.ref_count:
                self._idle[block] = None

    def _match_prefix(self, tokens: Sequence[int], table: BlockTable) -> tuple[_Block | None, int]:
        """Adds the blocks that match in full to the table. Returns the best next block, and how far it matches."""
        block = self._root
        while True:
            wanted = tokens[table.length : table.length + BLOCK_TOKENS]
            matches = ((shared_length(each.tokens, wanted), each) for each in block.children)
            shared, child = max(matches, key=lambda match: (match[0], -len(match[1].tokens)), default=(0, None))
            if child is None or shared < BLOCK_TOKENS:
                return child if shared else None, shared
            block = child
            table.blocks.append(block)
            table.length += BLOCK_TOKENS

    def _hold(self, block: _Block) -> _Block:
        block.ref_count += 1
        self._idle.pop(block, None)
        return block

    def _new_block(self, parent: _Block) -> _Block:
        if not self._free:
            oldest, _ = self._idle.popitem(last=False)
            assert oldest.parent
            oldest.parent.children.remove(oldest)
            self._free.append(oldest.page)
            self.evicted_tokens += len(oldest.tokens)
        block = _Block(self._free.pop(), parent)
        parent.children.append(block)
        return block

"""The ties between residents, read from a networkx graph, an edge list or a sparse matrix."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tickmind.crowd.table import Column
from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError

MAX_TIES = 2**31 - 1
WEIGHT = "weight"
_ENDS = ("source", "target"), ("from", "to")
_FEW_CHANGED = 0.01  # above this share of the residents, one product with the whole matrix is quicker

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]


class SocialNetwork:
    """Row i of its matrix has the weights of those whom resident i sees."""

    def __init__(self, matrix: csr_array, *, is_symmetric: bool) -> None:
        self.matrix, self._is_symmetric = matrix, is_symmetric
        self.weights: Floats = matrix @ np.ones(matrix.shape[1])
        """Of all of each resident's ties."""
        self._last: dict[Hashable, tuple[Column, Floats]] = {}

    @cached_property
    def seen_by(self) -> csr_array:
        """Row i has those who see resident i."""
        return self.matrix if self._is_symmetric else csr_array(self.matrix.T)

    def sums(self, topic: Hashable, values: Column) -> Floats:
        """Each resident's weighted sum over their neighbours. Neither array may be changed afterwards.

        Where few values differ from the last ones of that topic, only their neighbours' sums are made again. Those
        come out the same to the last bit.
        """
        last_values, sums = self._last.get(topic, (None, None))
        changed = None if last_values is None else np.flatnonzero(values != last_values)
        if sums is None or changed is None or len(changed) > _FEW_CHANGED * len(values):
            sums = self.matrix @ values.astype(float, copy=False)
        elif len(changed):
            rows, sums = self.seen_by[changed].indices, sums.copy()
            sums[rows] = self.matrix[rows] @ values.astype(float, copy=False)
        self._last[topic] = values, sums
        return np.asarray(sums)


def read_network(
    graph: Any, ids: Column, labels: Column | None, *, directed: bool, weight: str | None
) -> SocialNetwork:
    """Nodes are ids, or else the `labels` of the residents' data frame."""
    count = len(ids)
    if hasattr(graph, "tocsr"):
        if graph.shape != (count, count):
            raise DefinitionError(
                f"a matrix of ties must be {count} by {count}, in the residents' order; got {graph.shape}"
            )
        entries = graph.tocsr().tocoo()
        return _network(entries.row, entries.col, entries.data if weight else None, count, directed=True)
    if hasattr(graph, "is_directed"):
        directed = graph.is_directed()
        if weight not in (None, WEIGHT) and all(value is None for *_, value in graph.edges(data=weight)):
            raise DefinitionError(f"no edge of the graph has {shown(weight)}, which was to be its weight")
        graph = graph.edges(data=weight, default=1) if weight else graph.edges()
    elif hasattr(graph, "columns") and graph.columns.equals(graph.index):  # an adjacency matrix
        rows, columns = np.nonzero(values := _checked_weights(graph.fillna(0)))
        graph, directed = list(zip(graph.index[rows], graph.columns[columns], values[rows, columns], strict=True)), True
    sources, targets, weights = _edge_columns(graph, weight)
    rows = _rows_of(np.concatenate((sources, targets)), ids, labels)
    return _network(rows[: len(sources)], rows[len(sources) :], weights, count, directed=directed)


def _edge_columns(edges: Any, weight: str | None) -> tuple[Column, Column, Any]:
    """The two ends of each tie, and the weights if there are any."""
    if hasattr(edges, "columns"):
        return _frame_columns(edges, weight)
    if isinstance(edges, np.ndarray) and edges.shape[1:] in ((2,), (3,)):
        return edges[:, 0], edges[:, 1], edges[:, 2] if weight and edges.shape[1] == 3 else None
    expected = "ties must be a networkx graph, a sparse matrix, or a list of pairs of ids, each perhaps with a weight"
    if isinstance(edges, str) or not isinstance(edges, Iterable):
        raise DefinitionError(f"{expected}; got {shown(edges)}")
    listed = list(edges)
    for edge in listed:
        if not isinstance(edge, tuple | list) or len(edge) not in (2, 3):
            raise DefinitionError(f"{expected}; got {shown(edge)} among them")
    sources, targets = (np.fromiter((edge[end] for edge in listed), object, len(listed)) for end in (0, 1))
    return sources, targets, [_weight_of(edge, weight) for edge in listed] if weight else None


def _frame_columns(frame: Any, weight: str | None) -> tuple[Column, Column, Any]:
    named = {str(name).strip().lower(): values for name, values in frame.items()}
    named = {name: values for name, values in named.items() if not name.startswith("unnamed: ")}  # a saved index
    weights = named.pop((weight or WEIGHT).lower(), None)
    if weights is None and weight not in (None, WEIGHT):
        raise DefinitionError(f"the ties have no column {shown(weight)}; they have {shown(list(frame.columns))}")
    ends = next((pair for pair in _ENDS if set(pair) <= named.keys()), tuple(named))
    if len(ends) != 2:
        raise DefinitionError(f'name the two ends of a tie "source" and "target"; got {shown(list(frame.columns))}')
    return np.asarray(named[ends[0]]), np.asarray(named[ends[1]]), weights if weight else None


def _weight_of(edge: Sequence[Any], weight: str) -> Any:
    if len(edge) == 2:
        return 1
    return edge[2].get(weight, 1) if isinstance(edge[2], dict) else edge[2]


def _rows_of(nodes: Column, ids: Column, labels: Column | None) -> Rows:
    rows = _find(nodes, ids)
    by_index = rows if labels is None else _find(nodes, labels)
    if (by_index >= 0).all():
        if (rows >= 0).all() and (rows != by_index).any():
            raise DefinitionError(
                "the nodes could be the residents' row numbers or the labels of their index, and those differ; "
                'give the residents a column "id"'
            )
        return by_index
    if (rows < 0).any():
        raise DefinitionError(
            f"a tie names {shown(nodes[rows < 0].tolist()[0])}, who is no resident; "
            f"the ids are {shown(ids[:7].tolist())}"
        )
    return rows


def _find(nodes: Column, ids: Column) -> Rows:
    """The row of each, or -1."""
    if nodes.dtype.kind in "iu" and ids.dtype.kind == "i":
        if np.array_equal(ids, np.arange(len(ids))):
            return np.where((nodes >= 0) & (nodes < len(ids)), nodes, -1).astype(np.intp)
        order = ids.argsort()
        rows = order[np.searchsorted(ids, nodes, sorter=order).clip(max=len(ids) - 1)]
        return np.where(ids[rows] == nodes, rows, -1)
    row_of = {resident: row for row, resident in enumerate(ids.tolist())}
    found = (row_of.get(node, -1) if isinstance(node, Hashable) else -1 for node in nodes.tolist())
    return np.fromiter(found, np.intp, len(nodes))


def _network(sources: Column, targets: Column, given: Any, count: int, *, directed: bool) -> SocialNetwork:
    """A tie that is given twice counts once, with its greater weight."""
    if len(sources) * (1 if directed else 2) > MAX_TIES:
        raise DefinitionError(f"there are {len(sources):,} ties, and the limit is {MAX_TIES:,} in each direction")
    weights = _checked_weights(np.ones(len(sources)) if given is None else given)
    if not directed:
        sources, targets = np.concatenate((sources, targets)), np.concatenate((targets, sources))
        weights = np.concatenate((weights, weights))
    keys = sources.astype(np.int64) * count + targets
    order = keys.argsort()
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    greatest = np.maximum.reduceat(weights[order], firsts) if len(firsts) else weights
    kept = order[firsts]
    matrix = csr_array((greatest, (sources[kept].astype(np.int32), targets[kept].astype(np.int32))), (count, count))
    matrix.eliminate_zeros()
    return SocialNetwork(matrix, is_symmetric=not directed)


def _checked_weights(given: Any) -> Floats:
    try:
        weights = np.asarray(given, float)
    except (TypeError, ValueError):
        raise DefinitionError(f"the weights of ties must be numbers; got {shown(given)}") from None
    if len(odd := weights[~(np.isfinite(weights) & (weights >= 0))]):
        raise DefinitionError(f"the weight of a tie must be finite and not negative; got {odd[0]}")
    return weights

"""A crowd's results as pandas data frames, and as tables in a notebook."""

from contextlib import suppress
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from tickmind.crowd.reading import Origin
from tickmind.crowd.table import Column, Table, assign, column_name, is_gap
from tickmind.decision.features import plain_value
from tickmind.extras import need_extra

if TYPE_CHECKING:
    from pandas import DataFrame


def load_pandas() -> ModuleType:
    need_extra("study", "a data frame", "pandas")
    import pandas

    module: ModuleType = pandas
    return module


class ShownAsFrame:
    def to_pandas(self) -> "DataFrame":
        """A copy, as a data frame."""
        return load_pandas().DataFrame(self)

    def _repr_html_(self) -> str | None:
        return self.to_pandas()._repr_html_() if find_spec("pandas") else None


class EventColumns(ShownAsFrame, dict[str, Column]):
    """An array for each field of the events."""

    labels: Column | None = None

    def to_pandas(self) -> "DataFrame":
        """A copy, which names the residents as their own data frame does."""
        named = {} if self.labels is None else {"resident": self.labels[self["resident"]]}
        return load_pandas().DataFrame(dict(self) | named)


class ResidentColumns(ShownAsFrame, dict[str, Column]):
    """The crowd's own arrays. An assignment writes into the array, so it changes the crowd."""

    def __init__(self, table: Table, origin: Origin) -> None:
        super().__init__(table)
        self._origin = origin

    def __setitem__(self, name: str, values: Any) -> None:
        index = self._origin.index
        has_own_labels = index is not None and index.is_unique and hasattr(values, "reindex")
        if has_own_labels and values.index.is_unique and index.isin(values.index).all():
            values = values.reindex(index)
        assign(name, self[column_name(self, name, "an assignment")], values)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def to_pandas(self) -> "DataFrame":
        """A copy, with the index and the types that the residents came with. A pair becomes two columns."""
        pandas, columns = load_pandas(), {}
        for name, column in self.items():
            if column.shape[1:] == (2,):
                columns[f"{name}_x"], columns[f"{name}_y"] = column.T
                continue
            series = pandas.Series(column.tolist() if column.dtype.kind == "T" or column.ndim > 1 else column)
            dtype = self._origin.dtypes.get(name, "boolean" if name in self._origin.flags else None)
            with suppress(TypeError, ValueError):  # the run has put values in it that its old type cannot hold
                series = series if dtype is None else _with_type(pandas, series, dtype)
            columns[name] = series
        frame = pandas.DataFrame(columns, copy=True)
        return frame if self._origin.index is None else frame.set_axis(self._origin.index)


def _with_type(pandas: ModuleType, series: Any, dtype: Any) -> Any:
    if isinstance(dtype, pandas.CategoricalDtype):
        codes = {plain_value(value): code for code, value in enumerate(dtype.categories)}
        if not all(is_gap(value) or value in codes for value in series.unique()):
            raise ValueError("it has a new category")
        return pandas.Series(pandas.Categorical.from_codes(series.map(codes).fillna(-1).astype(np.int64), dtype=dtype))
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return series.dt.tz_localize(dtype.tz).astype(dtype)
    return series.astype(dtype)

"""Columns of text, handled through Arrow.

A survey has thousands of short tables, and on those pandas' own methods cost ten times as much.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

__all__ = ["TEXT", "in_arrow", "is_filled"]

TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
"""pandas' `str`."""


def in_arrow(cells: "pd.Series[str]") -> pa.ChunkedArray:
    return cells.array.__arrow_array__()  # type: ignore[attr-defined]


def is_filled(cells: "pd.Series[str]") -> NDArray[np.bool_]:
    return np.asarray(pc.binary_length(in_arrow(cells))) > 0

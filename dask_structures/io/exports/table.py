"""A row per image, as Parquet or CSV."""

import csv
from collections.abc import Mapping, Sequence

import numpy as np

from dask_structures.io.exports.folder import local_file
from dask_structures.io.location import Location

Columns = Mapping[str, np.ndarray]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_ROWS_AT_ONCE = 1 << 16


def write_parquet(columns: Columns, file: Location) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    arrays = {
        name: pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)
        for name, values in columns.items()
    }
    with local_file(file) as path, path.open("wb") as out:
        pyarrow.parquet.write_table(pa.table(arrays), out)


def write_csv(columns: Columns, file: Location) -> None:
    """With a byte order mark, or Excel garbles accents, and with no cell that it would run."""
    with local_file(file) as path, path.open("w", encoding="utf-8-sig", newline="") as out:
        writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(columns)
        for start in range(0, len(columns["name"]), _ROWS_AT_ONCE):
            cells = (_cells(values[start : start + _ROWS_AT_ONCE]) for values in columns.values())
            writer.writerows(zip(*cells, strict=True))


def _cells(values: np.ndarray) -> Sequence[object]:
    if values.dtype == object:
        return [
            "'" + text if text.lstrip(" ").startswith(_FORMULA_STARTS) else text for text in values
        ]
    if values.dtype.kind == "f":
        return np.where(np.isnan(values), "", values.astype(float).round(6).astype(object)).tolist()
    return values.tolist()

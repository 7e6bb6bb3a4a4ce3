"""A bank's metadata as an Arrow table."""

import numpy as np
import pyarrow as pa

from segmill.engine.bank.reader import Bank

_TEXT = pa.schema(
    [
        *((name, pa.string()) for name in ("key", "phrase", "description", "colour")),
        ("features", pa.list_(pa.string())),
        ("provenance", pa.map_(pa.string(), pa.string())),
    ]
)
_CHUNK = 50_000


def metadata_table(bank: Bank, *, text: bool = True) -> pa.Table:
    """One row a segment, with its scores. Without `text` only the index is read, which is quick at any size."""
    category = bank.index["category"].astype(np.int32)
    columns = {
        "category_id": np.array([entry.id for entry in bank.categories], np.int64)[category],
        "category": pa.DictionaryArray.from_arrays(category, pa.array([c.name for c in bank.categories], pa.string())),
        **{name: np.ascontiguousarray(bank.index[name]) for name in ("width", "height", "area")},
        **{f"score_{name}": bank.scores(name) for name in bank.score_names()},
    }
    if text:
        batches = []
        for start in range(0, len(bank), _CHUNK):
            segments = [bank.segment(row) for row in range(start, min(start + _CHUNK, len(bank)))]
            batches.append(pa.record_batch([[getattr(s, name) for s in segments] for name in _TEXT.names], _TEXT))
        columns |= dict(zip(_TEXT.names, pa.Table.from_batches(batches, _TEXT).columns, strict=True))
    return pa.table(columns)

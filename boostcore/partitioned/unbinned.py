"""The columns that a booster keeps of each partition as they are, since bins are not enough."""

from typing import Any, NamedTuple

import numpy as np

from boostcore.data.readers.objects import read_objects
from boostcore.data.table import Table


def blank_table(n_rows: int) -> Table:
    """Return a table that takes no memory, for code that needs only its length."""
    return Table(n_rows, 1, np.broadcast_to(0.0, (n_rows, 1)))


class UnbinnedColumns(NamedTuple):
    """Some features of a table, and some columns of `Table.raw`. They are kept as vectors."""

    features: list[int]
    texts: list[int]

    def take(self, table: Table) -> dict[str, np.ndarray]:
        """Return the vectors by name."""
        columns = table.dense_columns(self.features) if self.features else []
        vectors = {f"feature {j}": one for j, one in zip(self.features, columns, strict=True)}
        for j in self.texts:
            texts, codes = table.texts(j)
            vectors[f"text {j}"] = np.array([*texts, None], object)[codes]
        return vectors

    def as_table(self, vectors: dict[str, Any], n_rows: int, n_features: int) -> Table:
        """Put the vectors of `take` into a table, whose other features are 0."""
        values = [np.broadcast_to(0.0, n_rows)] * n_features
        for j in self.features:
            values[j] = vectors[f"feature {j}"]
        raw = {j: read_objects(vectors[f"text {j}"].tolist()) for j in self.texts}
        return Table(n_rows, n_features, tuple(values), raw)

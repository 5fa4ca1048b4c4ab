"""A graph's inputs, and the features that it computes from them."""

import json
from itertools import islice
from typing import Any

import numpy as np

from boostcore.data.categories import Categories
from boostcore.data.schema import Schema
from boostcore.features.derived import MISSING_TEXTS
from boostcore.model.ensemble import Ensemble
from boostcore.model.onnx.graph import Graph

_METADATA_KEY = "boostcore.inputs"
# What stands for a missing value in an input of integers, unless it is a category.
_MISSING_INTEGERS = (0, -1)


def input_names(schema: Schema) -> tuple[str, ...]:
    """Return the names of a frame's columns, or none if the input is one array."""
    names = schema.names or schema.numbering or ()
    return names if len(set(names)) == len(names) else ()


class Inputs:
    """One input per column of a frame, or else the matrix `X`.

    In the graph a category's code is its position plus 1, and 0 is any other value.
    Further inputs hold what no ONNX operator can compute from a column. The file's metadata lists
    every input with its column, and says how to prepare it.
    """

    def __init__(self, graph: Graph, schema: Schema) -> None:
        self.graph, self._schema, self._matrix = graph, schema, None
        self._codes: dict[int, str] = {}
        self._derived: dict[int, str] = {}
        self._prepared: dict[str, str] = {}
        self._dtypes = [_dtype_for(categories) for categories in schema.categories]
        for j in schema.text_columns:
            self._dtypes[j] = object
        self._columns = [
            graph.add_input(name or graph.free_name(f"x{j}"), self._dtypes[j])
            for j, name in enumerate(input_names(schema))
        ]
        if not self._columns:
            is_text = any(dtype != np.float64 for dtype in self._dtypes)
            dtype = object if is_text else np.float64
            self._matrix = graph.add_input("X", dtype, schema.n_columns)
        names = input_names(schema)
        self._listed = [
            {"input": self._matrix or self._columns[j], "column": names[j] if names else j}
            | _preparation(schema, j, dtype)
            for j, dtype in enumerate(self._dtypes)
        ]
        graph.set_metadata(_METADATA_KEY, json.dumps(self._listed))

    def features(self, schema: Schema, ensemble: Ensemble) -> tuple[str, np.ndarray]:
        """Return a matrix of the features that splits use, and each feature's column in it."""
        graph, self._schema, self._codes, self._derived = self.graph, schema, {}, {}
        used = np.union1d(ensemble.features, [0])
        own = used[used < schema.n_columns]
        numeric, categorical = own[schema.n_categories[own] < 0], own[schema.n_categories[own] >= 0]
        blocks = self._numbers(numeric.tolist())
        for j in categorical.tolist():
            blocks.append(graph.op("Unsqueeze", graph.cast(self.code(j), float), [1]))
        first = schema.n_columns
        for derived in (*schema.derived, *ensemble.derived):
            wanted = used[(first <= used) & (used < first + derived.n_features)] - first
            if len(wanted):
                blocks += derived.to_onnx(self, wanted)
            first += derived.n_features
        places = np.zeros(len(ensemble.n_categories), np.int64)
        places[[*numeric, *categorical, *used[len(own) :]]] = np.arange(len(used))
        return graph.op("Concat", *blocks, axis=1), places

    def number(self, feature: int) -> str:
        if feature < self._schema.n_columns:
            return self.graph.op("Squeeze", self._numbers([feature])[0], [1])
        if feature not in self._derived:
            each = ((one, k) for one in self._schema.derived for k in range(one.n_features))
            derived, index = next(islice(each, feature - self._schema.n_columns, None))
            (matrix,) = derived.to_onnx(self, np.array([index]))
            self._derived[feature] = self.graph.op("Squeeze", matrix, [1])
        return self._derived[feature]

    def code(self, column: int) -> str:
        if column not in self._codes:
            self._codes[column] = self._look_up_codes(column)
        return self._codes[column]

    def text(self, column: int) -> str:
        if self._matrix is None:
            return self._columns[column]
        return self.graph.op("Gather", self._matrix, column, axis=1)

    def prepared(self, column: int, preparation: str, **details: Any) -> str:
        graph, wanted = self.graph, f"{preparation}({self._schema.label(column)})"
        if wanted not in self._prepared:
            name = self._prepared[wanted] = graph.add_input(graph.free_name(wanted), np.float64)
            own = self._listed[column]
            self._listed.append(own | {"input": name, "prepare": preparation, **details})
            graph.set_metadata(_METADATA_KEY, json.dumps(self._listed))
        return self._prepared[wanted]

    def _numbers(self, columns: list[int]) -> list[str]:
        graph = self.graph
        if self._matrix and columns:
            return [graph.cast(graph.op("Gather", self._matrix, columns, axis=1), float)]
        return [graph.op("Unsqueeze", graph.cast(self._columns[j], float), [1]) for j in columns]

    def _look_up_codes(self, j: int) -> str:
        graph, schema = self.graph, self._schema
        dtype, coder = self._dtypes[j], schema.reader.column_type(j).coder
        if self._matrix is None:
            column = self._columns[j]
        else:
            # In a matrix of text, identifiers stay text so that a missing one can be spelt.
            dtype = object if dtype == np.int64 else dtype
            column = graph.cast(graph.op("Gather", self._matrix, j, axis=1), dtype)
        keys = map(str, coder.categories) if dtype is object else coder.categories
        codes: dict[Any, int] = {key: code for code, key in enumerate(keys, 1)}
        if len(codes) < len(coder.categories):
            raise ValueError(
                f"Column {schema.label(j)!r} has a number and a text that are spelt alike, which "
                "one ONNX input cannot tell apart."
            )
        missing = coder.positions[None] + 1
        unknown = len(schema.categories[j]) if j in schema.catch_all else 0
        if missing != unknown and dtype != np.float64:
            spellings = MISSING_TEXTS if dtype is object else _MISSING_INTEGERS
            codes = dict.fromkeys(spellings, missing) | codes
        found = graph.look_up(
            column, np.array(list(codes), dtype), np.array(list(codes.values())), unknown
        )
        if missing != unknown and dtype == np.float64:
            return graph.op("Where", graph.op("IsNaN", column), missing, found)
        return found


def _preparation(schema: Schema, j: int, dtype: Any) -> dict[str, Any]:
    """Say how a column's own input is made from it."""
    kind, spelling = schema.kinds[j], schema.spellings.get(j)
    if kind == "datetime":
        return {"prepare": "seconds", "formats": spelling.all_formats if spelling else []}
    if kind in ("time", "duration"):
        return {"prepare": f"{kind} seconds"}
    if kind == "number" and spelling:
        return {"prepare": "amount", "decimal": spelling.decimal, "unit": spelling.unit}
    return {"prepare": {object: "text", np.int64: "integer", np.float64: "number"}[dtype]}


def _dtype_for(all_categories: Categories) -> Any:
    """Return the type of an input that tells these categories apart."""
    categories = [category for category in all_categories if category is not None]
    if any(isinstance(category, str) for category in categories):
        return object
    if all(isinstance(category, float) or abs(int(category)) <= 2**53 for category in categories):
        return np.float64
    fits = all(
        isinstance(category, int) and -(2**63) <= category < 2**63 for category in categories
    )
    return np.int64 if fits else object

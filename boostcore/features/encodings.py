"""Target encodings and count encodings of categories, and of feature crosses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from boostcore._table.columns import Columns
from boostcore._table.encodings import look_up
from boostcore.data.schema import Schema
from boostcore.data.table import Table
from boostcore.features.checks import check_array, check_range, require
from boostcore.features.derived import MISSING_TEXTS, OnnxInputs
from boostcore.features.target_units import InTargetUnits, onnx_in_units

# Identifiers are taken modulo this prime, so that their codes fit in a key.
_N_IDENTIFIERS = 2**31 - 1
_LARGEST_IDENTIFIER = 2.0**53
# No category has this code, so no key is found for it.
_UNKNOWN_CODE = np.int32(2**31 - 2)


def identifier_codes(numbers: np.ndarray) -> np.ndarray:
    """Return the codes of numbers that name things. NaN and huge numbers get -1."""
    numbers = numbers.astype(np.float64, copy=False)
    is_present = abs(numbers) <= _LARGEST_IDENTIFIER
    whole = np.where(is_present, numbers, 0).astype(np.int64)
    return np.where(is_present, whole % _N_IDENTIFIERS, -1)


@dataclass(frozen=True, eq=False)
class Encodings(InTargetUnits):
    """For each group, the features of a row's category: its mean of each target, then its rows.

    A group is a categorical column, a column of identifiers, or a cross of two columns, whose
    categories are the combinations of theirs.

    Attributes
    ----------
    groups : int32 array of shape (n_groups, 2)
        The two columns of each group. A single column is named twice.
    starts : int64 array, one per group and one more
        Where each group's keys start. Every group has some.
    keys : int64 array
        Ascending in each group: `(first + 1) * 2**32 + second + 1` for category codes, or -1 if
        missing, in the two columns.
    values : float32 array of shape (n_keys, n_targets + 1)
        The category's estimate of each target, and last its number of rows.
    unknown : float32 array of shape (n_groups, n_targets + 1)
        The values of a category that has no key.
    shares : float64 array, one per group
        The first column's share of the credit for the group's features.
    are_identifiers : bool array, one per group
        Whether the group is one numeric column, whose codes are its `identifier_codes`.
    numeric : int32 array
        Those of the crosses' columns that are numeric, ascending.
    edges : float64 array, with a row for each of `numeric`
        Ascending, and filled up with infinity. A number's code is how many of them lie below it.
    told_apart : int32 array
        The columns of strings in which an unknown category is not looked up as a missing one.
        Only stored models have any: a fit now gives missing values a category of their own.
    """

    kind = "encodings"

    groups: np.ndarray
    starts: np.ndarray
    keys: np.ndarray
    values: np.ndarray
    unknown: np.ndarray
    shares: np.ndarray
    are_identifiers: np.ndarray
    numeric: np.ndarray
    edges: np.ndarray
    told_apart: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))

    def __getstate__(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @property
    def width(self) -> int:
        """The number of features of each group."""
        return self.values.shape[1]

    @property
    def sources(self) -> np.ndarray:
        return self.groups.repeat(self.width, axis=0)

    @property
    def first_shares(self) -> np.ndarray:
        return self.shares.repeat(self.width)

    @property
    def n_features(self) -> int:
        return len(self.groups) * self.width

    @property
    def raw_columns(self) -> Sequence[int]:
        return self.told_apart.tolist()

    @cached_property
    def _narrowed(self) -> tuple[list[int], int, "Encodings"]:
        """The columns that are read, and these encodings for a table of those alone.

        Identifiers come last, from the position that is also returned, since a cross may need the
        bins of the same column.
        """
        identifiers = self.groups[self.are_identifiers, 0]
        others = np.unique(self.groups[~self.are_identifiers])
        groups = others.searchsorted(self.groups).astype(np.int32)
        groups[self.are_identifiers] = len(others) + np.arange(len(identifiers))[:, None]
        narrowed = replace(self, groups=groups, numeric=others.searchsorted(self.numeric))
        return [*others.tolist(), *identifiers.tolist()], len(others), narrowed

    def apply(self, table: Table) -> np.ndarray:
        used, first_identifier, narrowed = self._narrowed
        columns = table.dense_columns(used)
        for place, edges in zip(narrowed.numeric.tolist(), self.edges, strict=True):
            numbers = columns[place].astype(np.float64, copy=False)
            columns[place] = np.where(np.isnan(numbers), -1, edges.searchsorted(numbers))
        for column in self.raw_columns:
            place = used.index(column)
            columns[place] = _mark_unknown(columns[place], table, column)
        for place in range(first_identifier, len(used)):
            columns[place] = identifier_codes(columns[place])
        return look_up(narrowed, Columns(tuple(columns), table.n_rows))

    def are_unknown(self, table: Table) -> np.ndarray:
        """Tell for each group and row whether the row's category has no key."""
        features = replace(self, unknown=np.zeros_like(self.unknown)).apply(table)
        return features[self.width - 1 :: self.width] == 0

    def singleton_shares(self) -> list[float]:
        """Return for each group the share of the training rows that are alone in their category."""
        by_group = np.split(self.values[:, -1].astype(np.int64), self.starts[1:-1])
        return [np.count_nonzero(counts == 1) / max(counts.sum(), 1) for counts in by_group]

    def labels(self, names: Sequence[str]) -> list[str]:
        labels = []
        for group in self.groups.tolist():
            subject = " × ".join(str(names[j]) for j in dict.fromkeys(group))
            labels += [*self._estimate_labels("mean", subject), f"rows({subject})"]
        return labels

    def names(self, names: Sequence[str]) -> list[str]:
        """Return the labels without saying which of two classes is encoded."""
        return [label.removeprefix("1 - ") for label in self.labels(names)]

    def check(self, schema: Schema) -> None:
        groups, starts, keys = self.groups, self.starts, self.keys
        self._check_units()
        check_array("groups", groups, np.int32, None, 2)
        check_array("starts", starts, np.int64, len(groups) + 1)
        check_array("keys", keys, np.int64, None)
        width = len(self.targets) + 1
        check_array("the encodings' values", self.values, np.float32, len(keys), width)
        check_array("unknown", self.unknown, np.float32, len(groups), width)
        check_array("shares", self.shares, np.float64, len(groups))
        require(((self.shares >= 0) & (self.shares <= 1)).all(), "a share is out of range")
        check_array("are_identifiers", self.are_identifiers, bool, len(groups))
        check_range("groups", groups, schema.n_features)
        require(len(groups), "the encodings are empty")
        check_array("told_apart", self.told_apart, np.int32, None)
        strings = set(schema.text_columns) & set(schema.categorical_columns) & set(groups.ravel())
        require(strings.issuperset(self.raw_columns), "told_apart names no encoded strings")
        numeric, edges = self.numeric, self.edges
        check_array("numeric", numeric, np.int32, None)
        check_array("edges", edges, np.float64, len(numeric), None)
        identifiers, others = groups[self.are_identifiers], groups[~self.are_identifiers]
        are_numbers = (identifiers[:, 0] == identifiers[:, 1]) & (
            schema.n_categories[identifiers[:, 0]] < 0
        )
        require(are_numbers.all(), "identifiers are in no numeric column")
        without_categories = np.unique(others[schema.n_categories[others] <= 0])
        is_binned = (
            np.array_equal(numeric, without_categories) and (schema.n_categories[numeric] < 0).all()
        )
        require(is_binned, "the encodings' edges are for other columns")
        require((edges[:, 1:] >= edges[:, :-1]).all(), "the encodings' edges do not ascend")
        is_divided = starts[0] == 0 and starts[-1] == len(keys) and (starts[1:] > starts[:-1]).all()
        require(is_divided, "the groups do not divide the keys")
        rises = keys[1:] > keys[:-1]
        rises[starts[1:-1] - 1] = True
        require(rises.all(), "a group's keys do not ascend")

    def to_onnx(self, inputs: OnnxInputs, wanted: np.ndarray) -> list[str]:
        graph, blocks = inputs.graph, []
        scales, centers = np.append(self.scales, 1), np.append(self.centers, 0)
        for group in np.unique(wanted // self.width):
            columns = self.groups[group].tolist()
            if self.are_identifiers[group]:
                first = second = _onnx_identifier_code(graph, inputs.number(columns[0]))
            else:
                first, second = (self._onnx_code(inputs, j) for j in columns)
            rows = slice(*self.starts[group : group + 2])
            keys, values = self.keys[rows], np.vstack([self.unknown[group], self.values[rows]])
            key = graph.op("Add", graph.op("Mul", first, 2**32), second)
            found = graph.look_up(key, keys, np.arange(1, len(keys) + 1), 0)
            own = wanted[wanted // self.width == group] % self.width
            estimates = graph.op("Gather", values[:, own], found)
            blocks.append(onnx_in_units(graph, estimates, scales[own], centers[own]))
        return blocks

    def _onnx_code(self, inputs: OnnxInputs, feature: int) -> str:
        if feature in self.told_apart:
            return _onnx_mark_unknown(inputs, feature)
        if feature not in self.numeric:
            return inputs.code(feature)
        graph, edges = inputs.graph, self.edges[self.numeric.searchsorted(feature)]
        numbers = graph.op("Unsqueeze", inputs.number(feature), [1])
        # NaN passes neither test, and so gets 0.
        tests = graph.op("GreaterOrEqual", numbers, [-np.inf]), graph.op("Greater", numbers, edges)
        passed = graph.cast(graph.op("Concat", *tests, axis=1), np.int64)
        return graph.op("ReduceSum", passed, [1], keepdims=0)


def _mark_unknown(codes: np.ndarray, table: Table, column: int) -> np.ndarray:
    """A table gives unknown and missing categories one code. Their strings tell them apart."""
    if codes.min() >= 0:
        return codes
    texts, positions = table.texts(column)
    is_present = np.array([*(text not in MISSING_TEXTS for text in texts), False])
    return np.where((codes < 0) & is_present[positions], _UNKNOWN_CODE, codes)


def _onnx_mark_unknown(inputs: OnnxInputs, column: int) -> str:
    graph, codes, missing = inputs.graph, inputs.code(column), np.array(MISSING_TEXTS, object)
    others = graph.look_up(inputs.text(column), missing, np.zeros(len(missing)), _UNKNOWN_CODE + 1)
    return graph.op("Where", graph.op("Equal", codes, 0), others, codes)


def _onnx_identifier_code(graph: Any, numbers: str) -> str:
    """Repeat `identifier_codes`, plus 1 as all codes in the graph are."""
    is_present = graph.op("LessOrEqual", graph.op("Abs", numbers), _LARGEST_IDENTIFIER)
    whole = graph.cast(graph.op("Where", is_present, numbers, 0.0), np.int64)
    return graph.op(
        "Where", is_present, graph.op("Add", graph.op("Mod", whole, _N_IDENTIFIERS), 1), 0
    )

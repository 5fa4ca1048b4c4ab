"""Writing LightGBM's text format, and computing the inputs of the written model."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from boostcore._inference.preorder import add_upwards
from boostcore.data.categories import present
from boostcore.data.schema import Schema
from boostcore.data.table import Table
from boostcore.model.ensemble import Ensemble
from boostcore.model.folding import fold_encodings, foldable_features
from boostcore.model.formats.lightgbm_reader import CATEGORICAL, DEFAULT_LEFT, MISSING_NAN
from boostcore.model.links import IDENTITY, LOG, MULTI_LABEL, SIGMOID, Link, LogitLink
from boostcore.model.structure import LEAF, TreeStructure
from boostcore.model.tree_table import tree_structures

_SEVERAL_TARGETS = "LightGBM's format cannot hold several targets or quantiles. Use to_onnx."
# A category set has a bit for every code up to its largest, so larger integers are renumbered.
_MAX_OWN_CODE = 4095
# LightGBM splits names at spaces, and puts them into JSON without escaping them.
_UNSAFE_IN_NAMES = re.compile(r'[\s\x00-\x1f",:=\[\]{}\\]')


class LightGbmOutput(NamedTuple):
    """What the file predicts: `objective` applied to `scale` times the raw scores."""

    objective: str
    scale: float = 1.0

    @classmethod
    def of_mean(cls, ensemble: Ensemble, n_targets: int) -> "LightGbmOutput":
        """The mean of the trees: a number, or the share of the second of two classes."""
        if n_targets > 1:
            raise ValueError(_SEVERAL_TARGETS)
        if len(ensemble.base) > 2:
            raise ValueError(
                "LightGBM's format cannot hold a tree or forest of more than two classes. "
                "Use to_onnx."
            )
        return cls("regression", 1 / ensemble.n_trees)


def objective_for(link: Link, n_outputs: int) -> str:
    """Return the objective whose output is the inverse of a link."""
    if isinstance(link, LogitLink):
        if n_outputs == 1:
            return f"binary sigmoid:{link.scale:g}"
        return f"multiclass num_class:{n_outputs}"
    if link is MULTI_LABEL:
        return f"multiclassova num_class:{n_outputs} sigmoid:1"
    if n_outputs > 1:
        raise ValueError(_SEVERAL_TARGETS)
    return {IDENTITY: "regression", LOG: "poisson", SIGMOID: "cross_entropy"}[link]


class LightGbmInputs:
    """The file's inputs: the user's columns, then the derived features that cannot be folded."""

    def __init__(self, schema: Schema, ensemble: Ensemble) -> None:
        self._schema, self._ensemble = schema, ensemble
        is_input = np.zeros(len(ensemble.n_categories), bool)
        is_input[: schema.n_columns] = is_input[ensemble.features] = True
        is_input[list(foldable_features(schema, ensemble))] = False
        self.features = np.flatnonzero(is_input)
        self._categories = {j: present(schema.categories[j]) for j in schema.categorical_columns}
        self.codes = {j: _codes_for(categories) for j, categories in self._categories.items()}

    def compute(self, table: Table) -> np.ndarray:
        if self.features[-1] >= table.n_columns:
            table = table.with_derived(self._ensemble.derived)
        matrix = np.empty((table.n_rows, len(self.features)))
        for j, column in enumerate(table.dense_columns(self.features.tolist())):
            if j in self.codes:
                matrix[:, j] = self._by_position(j)[column.astype(np.intp)]
            else:
                matrix[:, j] = column
        return matrix

    def _by_position(self, j: int) -> np.ndarray:
        """Return the input for each of a column's categories, and last for an unknown value."""
        codes = self.codes[j]
        if len(codes) == len(self._schema.categories[j]):
            return np.append(codes, np.nan)
        # NaN stands for the category of missing values, so an unknown value needs a spare code.
        return np.append(codes, [np.nan, codes.max() + 1])

    def category_set(self, j: int, listed: np.ndarray) -> tuple[np.ndarray, bool]:
        """Return the codes that a split parts from NaN, and whether they are the `listed` ones."""
        inputs = self._by_position(j)
        if not np.isnan(inputs[listed]).any():
            return inputs[listed].astype(np.intp), True
        # The free codes up to the spare one are unknown values, and so go with the unlisted.
        return np.setdiff1d(np.arange(int(inputs[-1]) + 1), inputs[listed]), False

    def names(self) -> Iterable[str]:
        schema = self._schema
        columns = schema.names or [f"Column_{j}" for j in range(schema.n_columns)]
        labels = self._ensemble.feature_names(schema.feature_names(columns))
        names: dict[str, None] = {}
        for feature in self.features:
            name = _UNSAFE_IN_NAMES.sub("_", labels[feature]) or "_"
            while name in names:
                name += "_"
            names[name] = None
        return names

    def feature_info(self, j: int) -> str:
        """A model does not keep the range of a column, and accepts any number."""
        if j in self.codes:
            return ":".join(map(str, [-1, *self.codes[j].tolist()]))
        return "[-inf:inf]"

    def pandas_categories(self) -> list[list[Any]]:
        """Return for each categorical column the value of every code."""
        lists: list[list[Any]] = []
        for j, codes in self.codes.items():
            categories = self._categories[j]
            are_own = tuple(codes.tolist()) == categories
            lists.append(list(range(codes.max() + 1) if are_own else categories))
        return lists


def lightgbm_text(schema: Schema, ensemble: Ensemble, output: LightGbmOutput) -> str:
    inputs = LightGbmInputs(schema, ensemble)
    n_outputs = len(ensemble.base) // ensemble.values.shape[1]
    blocks = _trees(fold_encodings(schema, ensemble), inputs, output.scale)
    trees = [f"Tree={i}\n{block}\n\n" for i, block in enumerate(blocks)]
    header = {
        "version": "v4",
        "num_class": n_outputs,
        "num_tree_per_iteration": n_outputs,
        "label_index": 0,
        "max_feature_idx": len(inputs.features) - 1,
        "objective": output.objective,
        "feature_names": inputs.names(),
        "feature_infos": map(inputs.feature_info, range(len(inputs.features))),
        "tree_sizes": map(len, trees),
    }
    parameters = {
        "boosting": "gbdt",
        "objective": output.objective.split()[0],
        "num_class": n_outputs,
        "categorical_feature": ",".join(map(str, inputs.codes)),
    }
    listed = "".join(f"[{name}: {value}]\n" for name, value in parameters.items())
    return (
        f"tree\n{_lines(header)}\n{''.join(trees)}end of trees\n\n"
        f"parameters:\n{listed}\nend of parameters\n\n"
        f"pandas_categorical:{json.dumps(inputs.pandas_categories())}\n"
    )


def _trees(ensemble: Ensemble, inputs: LightGbmInputs, scale: float) -> Iterator[str]:
    """Yield each tree's lines, which for two classes hold the second's share."""
    for tree in tree_structures(ensemble):
        is_leaf, values = tree.children_left == LEAF, tree.value[:, 0, -1] * scale
        by_node = {"leaf_value": values[is_leaf], "internal_value": values[~is_leaf]}
        yield _lines(_splits(tree, inputs) | by_node | {"is_linear": 0, "shrinkage": 1})


def _splits(tree: TreeStructure, inputs: LightGbmInputs) -> dict[str, Any]:
    is_leaf = tree.children_left == LEAF
    nodes = np.flatnonzero(~is_leaf)
    # Splits and leaves are numbered apart, and a leaf is written as its number's complement.
    numbers = np.where(is_leaf, ~(is_leaf.cumsum() - 1), (~is_leaf).cumsum() - 1)
    children = numbers[np.array([tree.children_left[nodes], tree.children_right[nodes]])]
    missing_left, thresholds = tree.missing_go_to_left[nodes] != 0, tree.threshold[nodes]
    is_categorical = np.isnan(thresholds)
    # LightGBM sends a set's categories left and missing values right, whatever its flag says.
    bitsets, is_swapped = [], np.zeros(len(nodes), bool)
    for split in np.flatnonzero(is_categorical):
        node = nodes[split]
        codes, are_listed = inputs.category_set(tree.feature[node], tree.listed_levels[node])
        bitsets.append(_bitset(codes))
        is_swapped[split] = are_listed == missing_left[split]
    left, right = np.where(is_swapped, children[::-1], children)
    thresholds[is_categorical] = np.arange(is_categorical.sum())
    flags = np.where(is_categorical, CATEGORICAL, DEFAULT_LEFT * missing_left)
    counts = _counts(tree)
    record = {
        "num_leaves": tree.n_leaves,
        "num_cat": len(bitsets),
        "split_feature": inputs.features.searchsorted(tree.feature[nodes]),
        "split_gain": np.minimum(tree.gain[nodes], np.finfo(np.float32).max),
        "threshold": thresholds,
        "decision_type": MISSING_NAN | flags,
        "left_child": left,
        "right_child": right,
        "leaf_weight": tree.weighted_n_node_samples[is_leaf],
        "leaf_count": counts[is_leaf],
        "internal_weight": tree.weighted_n_node_samples[nodes],
        "internal_count": counts[nodes],
    }
    if bitsets:
        record["cat_boundaries"] = np.cumsum([0, *map(len, bitsets)])
        record["cat_threshold"] = np.concatenate(bitsets)
    return record


def _codes_for(categories: tuple[Any, ...]) -> np.ndarray:
    """Small integers are their own codes, as LightGBM's users expect. Others are numbered."""
    are_own = all(
        not isinstance(one, str) and one in range(_MAX_OWN_CODE + 1) for one in categories
    )
    return np.array(categories, np.intp) if are_own else np.arange(len(categories))


def _bitset(codes: np.ndarray) -> np.ndarray:
    bits = np.zeros(32 * (codes.max(initial=0) // 32 + 1), np.uint8)
    bits[codes] = 1
    return np.packbits(bits, bitorder="little").view("<u4")


def _counts(tree: TreeStructure) -> np.ndarray:
    """Return each node's rows. LightGBM's SHAP values divide by them, so every leaf gets one.

    A tree from XGBoost has no counts, and its weights stand in.
    """
    known = tree.n_node_samples if tree.n_node_samples[0] else tree.weighted_n_node_samples
    counts = np.where(tree.children_left == LEAF, np.maximum(known.round(), 1), 0.0)[:, None]
    add_upwards(tree.children_right, counts)
    return counts[:, 0].astype(np.int64)


def _lines(record: dict[str, Any]) -> str:
    """Return a line for each key. Python writes a float so that it is read back the same."""

    def as_text(value: Any) -> str:
        if isinstance(value, str | int):
            return str(value)
        return " ".join(map(str, value.tolist() if isinstance(value, np.ndarray) else value))

    return "".join(f"{key}={as_text(value)}\n" for key, value in record.items())

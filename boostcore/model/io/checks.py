"""Checking a model from outside, since the kernels trust every index that they are given."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from boostcore._inference.validation import check_splits
from boostcore._tree import SPLIT_DTYPE
from boostcore.data.categories import present
from boostcore.data.column_type import Kind
from boostcore.data.readers.column import Category
from boostcore.data.schema import Schema
from boostcore.data.spellings.spelling import Spelling
from boostcore.features.checks import check_array, check_range, require
from boostcore.features.derived import ColumnFeatures, DerivedColumns
from boostcore.model.ensemble import Ensemble, count_categories

_KINDS = set(get_args(Kind))
_CATEGORY_TYPES = get_args(Category)


def check_schema(schema: Schema) -> None:
    require(schema.kinds and _KINDS.issuperset(schema.kinds), "a column is of no known kind")
    require(len(schema.categories) == schema.n_columns, "the categories do not match the columns")
    for names in (schema.names, schema.numbering):
        if names is not None:
            is_right = len(names) == schema.n_columns and all(isinstance(n, str) for n in names)
            require(is_right, "the names do not match the columns")
    kinds = [schema.kinds[j] for j in schema.categorical_columns]
    is_right = kinds == ["category"] * schema.kinds.count("category")
    require(is_right, "a column's categories do not suit its kind")
    for j in schema.categorical_columns:
        values = schema.categories[j]
        if j in schema.catch_all:
            values = values[:-1]
        types = set(map(type, present(values)))
        is_plain = types and all(issubclass(one, _CATEGORY_TYPES) for one in types)
        require(is_plain, "a category is neither text nor a number")
    for j in schema.catch_all:
        require(schema.categories[j][-1:] == (np.inf,), "a column lacks its catch-all category")
    require(all(type(j) is int for j in schema.free_text), "free_text names no columns")
    require(type(schema.absent_is_missing) is bool, "absent_is_missing is not a boolean")
    for j, spelling in schema.spellings.items():
        require(type(j) is int and 0 <= j < schema.n_columns, "a spelling has no column")
        _check_spelling(spelling)
    are_own = all(isinstance(one, ColumnFeatures) for one in schema.derived)
    require(are_own, "a derived column is in the wrong place")
    check_derived(schema.derived, schema)


def _check_spelling(spelling: Spelling) -> None:
    require(type(spelling.formats) is type(spelling.markers) is tuple, "a spelling is unknown")
    texts = spelling.given_format, spelling.unit, *spelling.formats, *spelling.markers
    are_texts = all(isinstance(text, str) for text in texts)
    require(are_texts and spelling.decimal in (".", ","), "a spelling is unknown")


def check_derived(derived: Sequence[DerivedColumns], schema: Schema) -> None:
    for one in derived:
        require(isinstance(one, DerivedColumns), "a derived column is of no known kind")
        one.check(schema)


def check_ensemble(ensemble: Ensemble, schema: Schema) -> None:
    """Raise a ValueError unless the ensemble is whole, and suits a schema that was checked."""
    check_derived(ensemble.derived, schema)
    if schema.derived or ensemble.origins is not None:
        check_array("origins", ensemble.origins, np.intp, schema.n_features)
        is_same = np.array_equal(np.asarray(ensemble.origins), schema.origins)
        require(is_same, "the trees are for other columns")
    n_categories = count_categories(schema, ensemble.derived)
    check_array("n_categories", ensemble.n_categories, np.int32, len(n_categories))
    require((ensemble.n_categories == n_categories).all(), "the trees are for other columns")
    check_trees(ensemble)


def check_trees(ensemble: Ensemble) -> None:
    """Raise a ValueError unless the trees are whole, and suit `n_categories`, which is trusted."""
    n_categories = ensemble.n_categories
    check_array("base", ensemble.base, np.float64, None)
    check_array("tree_outputs", ensemble.tree_outputs, np.int32, None)
    check_array("tree_starts", ensemble.tree_starts, np.int64, ensemble.n_trees + 1)
    check_array("splits", ensemble.splits, SPLIT_DTYPE, None)
    check_array("levels", ensemble.categories, np.int32, None)
    check_array("gains", ensemble.gains, None, len(ensemble.splits))
    n_leaves = len(ensemble.splits) + ensemble.n_trees
    for name in ("leaf_counts", "leaf_weights"):
        check_array(name, getattr(ensemble, name), None, n_leaves)
        require(getattr(ensemble, name).min(initial=0) == 0, f"{name} is negative or NaN")
    check_leaves(ensemble.values, ensemble.leaf_values, n_leaves)
    width = ensemble.values.shape[1]
    check_range("tree_outputs", ensemble.tree_outputs, len(ensemble.base) - width + 1)
    check_splits(
        ensemble.splits.view(np.int64), ensemble.tree_starts, n_categories, ensemble.categories
    )


def check_leaves(values: Any, leaf_values: Any, n_leaves: int) -> None:
    check_array("values", values, np.float64, None, None)
    check_array("leaf_values", leaf_values, np.uint32, n_leaves)
    require(values.size and leaf_values.max(initial=0) < len(values), "a leaf has no value")

"""The names and forms under which a schema and an ensemble lie in the model file."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from boostcore._tree import SPLIT_DTYPE
from boostcore.data.schema import Schema
from boostcore.data.spellings.spelling import Spelling
from boostcore.features.derived import DerivedColumns
from boostcore.features.registry import KINDS
from boostcore.model.ensemble import Ensemble, count_categories
from boostcore.model.io.checks import check_array, check_derived, check_schema, require
from boostcore.model.io.encoding import Encoder, Record
from boostcore.model.statistics import encodings_from_format_1

# These names are part of the format. If a field is renamed, translate it here.
_TREE_FIELDS = (
    "base",
    "tree_starts",
    "tree_outputs",
    "gains",
    "values",
    "leaf_counts",
    "leaf_weights",
)


def write_columns(schema: Schema, encoder: Encoder) -> Record:
    return {
        "names": schema.names,
        "numbering": schema.numbering,
        "kinds": schema.kinds,
        "levels": [
            encoder.encode(list(categories)) for categories in schema.categories if categories
        ],
        "spellings": [
            {"column": j} | _write_fields(spelling, encoder)
            for j, spelling in schema.spellings.items()
        ],
        "derived": _write_derived(schema.derived, encoder),
        "catch_all": schema.catch_all,
        "absent_is_missing": schema.absent_is_missing,
        "free_text": schema.free_text,
    }


def read_columns(record: Record) -> Schema:
    kinds, listed = _as_tuple(record["kinds"]), iter(_as_tuple(record["levels"]))
    categories = tuple(
        [_as_tuple(next(listed, [])) if kind == "category" else () for kind in kinds]
    )
    names, numbering = (record[key] and _as_tuple(record[key]) for key in ("names", "numbering"))
    spellings = {}
    for stored in map(dict, _as_tuple(record.get("spellings", []))):
        column = stored.pop("column")
        spellings[column] = Spelling(**stored)
    schema = Schema(
        names,
        kinds,
        categories,
        numbering,
        spellings,
        _read_derived(record),
        _as_tuple(record.get("catch_all", [])),
        record.get("absent_is_missing", False),
        _as_tuple(record.get("free_text", [])),
    )
    check_schema(schema)
    return schema


def write_trees(ensemble: Ensemble, encoder: Encoder) -> Record:
    splits, flags = ensemble.splits, ensemble.splits["feature_and_flags"]
    is_in_order = np.array_equal(ensemble.leaf_values, np.arange(len(ensemble.values)))
    arrays = {name: getattr(ensemble, name) for name in _TREE_FIELDS} | {
        "levels": ensemble.categories,
        "thresholds": splits["threshold"],
        # With the two flags at the low end, the numbers are small and so is their type.
        "questions": flags << 2 | flags >> 30,
        "left_splits": splits["left_splits"],
        "leaf_values": None if is_in_order else ensemble.leaf_values,
    }
    record = {name: encoder.encode(one) for name, one in arrays.items()}
    return record | {"derived": _write_derived(ensemble.derived, encoder)}


def read_trees(record: Record, schema: Schema) -> Ensemble:
    """Return an ensemble that is still to be checked."""
    thresholds, questions = record["thresholds"], record["questions"]
    check_array("thresholds", thresholds, np.float64, None)
    check_array("questions", questions, np.uint32, len(thresholds))
    check_array("left_splits", record["left_splits"], np.uint32, len(thresholds))
    splits = np.empty(len(thresholds), SPLIT_DTYPE)
    splits["threshold"], splits["left_splits"] = thresholds, record["left_splits"]
    flags = np.right_shift(questions, 2, out=splits["feature_and_flags"])
    flags |= np.left_shift(questions, 30, out=questions)
    leaf_values = record["leaf_values"]
    if leaf_values is None:
        check_array("tree_outputs", record["tree_outputs"], np.int32, None)
        leaf_values = np.arange(len(splits) + len(record["tree_outputs"]), dtype=np.uint32)
    derived = _read_derived(record)
    check_derived(derived, schema)
    return Ensemble(
        n_categories=count_categories(schema, derived),
        splits=splits,
        categories=record["levels"],
        leaf_values=leaf_values,
        derived=derived,
        **{name: record[name] for name in _TREE_FIELDS},
    )


def _write_derived(derived: Sequence[DerivedColumns], encoder: Encoder) -> list[Record]:
    return [{"kind": one.kind} | _write_fields(one, encoder) for one in derived]


def _write_fields(one: Any, encoder: Encoder) -> Record:
    return {field.name: encoder.encode(getattr(one, field.name)) for field in fields(one)}


def _read_derived(record: Record) -> tuple[DerivedColumns, ...]:
    if record.get("statistics") is not None:  # Format 1 had only this kind.
        return (encodings_from_format_1(record["statistics"]),)
    derived = []
    for stored in map(dict, _as_tuple(record.get("derived", []))):
        kind = stored.pop("kind")
        require(kind in KINDS, "a derived column is of no known kind")
        derived.append(KINDS[kind](**stored))
    return tuple(derived)


def _as_tuple(items: Any) -> tuple[Any, ...]:
    require(type(items) is list, "the columns are not described by lists")
    return tuple(items)

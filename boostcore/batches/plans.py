"""What a query's plan says of the order of its rows.

Rows are matched to their targets and their predictions by position. Reading a query twice does not
show that this is safe: a join may well give one order every time that it is asked for X, and
another every time that it is asked for y.
"""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

# Expressions in a Polars `select` that move the values of a column.
_POLARS_MOVES = re.compile(r'"\)\.(reverse|shuffle|sample|sort|sort_by|gather)\(')
_POLARS_PROJECTIONS = ("SimpleProjection", "Select", "HStack")
# The operators of DuckDB that its page "Order Preservation" leaves free to give any order.
_DUCKDB_UNORDERED = {
    "a join": re.compile(r"(?!POSITIONAL).*JOIN|CROSS_PRODUCT"),
    "a GROUP BY, DISTINCT or UNION": re.compile(r".*GROUP_BY|PARTITIONED_AGGREGATE"),
    "a window function": re.compile(r"WINDOW"),
    "a sample": re.compile(r".*SAMPLE"),
    "a materialised WITH clause": re.compile(r".*CTE_SCAN"),
}
# DuckDB itself sorts by these to restore the order of a table or a file.
_DUCKDB_POSITIONS = ("rowid ", "file_index ", "file_row_number ")


class RowOrder(NamedTuple):
    """`sorted_by` has the keys of the last sort, and any steps that move rows, such as a reversal.

    `undefined_by` names a step that may give its rows in any order, if no sort follows it.
    """

    sorted_by: tuple[str, ...] = ()
    undefined_by: str | None = None


def _of_inputs(orders: Iterable[RowOrder]) -> RowOrder:
    """Return the order after a step that keeps that of its inputs."""
    orders = list(orders)
    keys = dict.fromkeys(key for one in orders for key in one.sorted_by)
    return RowOrder(tuple(keys), next(filter(None, (one.undefined_by for one in orders)), None))


def polars_order(frame: Any) -> RowOrder:
    """The text of a plan omits a join's `maintain_order`, so this walks it as engines do."""
    order = _polars_step_order(frame._ldf.visit())
    lines = map(str.strip, frame.explain(optimized=False).splitlines())
    selections = " ".join(line for line in lines if line.startswith("SELECT"))
    moves = sorted({f"{name}()" for name in _POLARS_MOVES.findall(selections)})
    return order._replace(sorted_by=(*order.sorted_by, *moves))


def polars_can_seek(frame: Any) -> bool:
    """Tell whether a slice of a query reads only its own rows of Parquet files."""
    plan = frame.slice(1, 1)._ldf.visit()
    while type(_polars_step(plan)).__name__ in _POLARS_PROJECTIONS:
        plan.set_node(plan.get_inputs()[0])
    scan = _polars_step(plan)
    if type(scan).__name__ != "Scan" or scan.predicate is not None:
        return False
    return scan.file_options.n_rows is not None and scan.scan_type[0] == "parquet"


def _polars_step(plan: Any) -> Any:
    try:
        return plan.view_current_node()
    except NotImplementedError:  # Polars describes not all steps, such as the user's functions.
        return None


def _polars_step_order(plan: Any) -> RowOrder:
    step = _polars_step(plan)
    kind, inputs = type(step).__name__, plan.get_inputs()
    if kind == "Sort":
        keys = zip(step.by_column, step.sort_options[2], strict=False)
        return RowOrder(
            tuple(f"{key.output_name} {'DESC' if descends else 'ASC'}" for key, descends in keys)
        )
    if kind == "GroupBy" and not (step.maintain_order or _has_windows(step)):
        return RowOrder(undefined_by="a group_by without maintain_order")
    if kind == "Distinct" and not step.options[2]:
        return RowOrder(undefined_by="a unique without maintain_order")
    if kind == "Union" and not getattr(step, "maintain_order", True):
        return RowOrder(undefined_by="a union")
    if kind == "Join":
        how, kept_side = step.options[0], step.options[5]
        if kept_side == "none" and how[0] != "AsOf":
            return RowOrder(undefined_by="a join without maintain_order")
        inputs = inputs[1:] if kept_side.startswith("right") else inputs[:1]
    orders = []
    for node in inputs:
        plan.set_node(node)
        orders.append(_polars_step_order(plan))
    return _of_inputs(orders)


def _has_windows(group_by: Any) -> bool:
    """Windows of time come in the order of time, unless there are other keys too."""
    options = group_by.options
    return not group_by.keys and (options.dynamic is not None or options.rolling is not None)


def duckdb_order(relation: Any) -> RowOrder:
    return _of_inputs(map(_duckdb_step_order, json.loads(relation.explain(format="json"))))


def _duckdb_step_order(step: dict[str, Any]) -> RowOrder:
    name, inputs = step["name"].strip(), step["children"]
    if name in ("ORDER_BY", "TOP_N"):
        keys = step["extra_info"]["Order By"]
        keys = [keys] if isinstance(keys, str) else keys
        # A key's table and its place among the columns depend on which of those are selected.
        keys = [re.sub(r'.*\.|"|(?<=#)\d+', "", key) for key in keys]
        return RowOrder(tuple(key for key in keys if not key.startswith(_DUCKDB_POSITIONS)))
    for description, pattern in _DUCKDB_UNORDERED.items():
        if pattern.fullmatch(name):
            return RowOrder(undefined_by=description)
    if name == "CTE":  # The first input is the WITH clause, and the last is the query.
        inputs = inputs[-1:]
    return _of_inputs(map(_duckdb_step_order, inputs))

"""Saying how each column was read, in words and as a table for notebooks."""

import html
from collections.abc import Sequence
from itertools import islice

from boostcore.data.schema import Schema
from boostcore.features.derived import DerivedColumns
from boostcore.features.text_scores import TextScores

_MAX_SHOWN = 200


def describe_columns(schema: Schema, learned: Sequence[DerivedColumns] = ()) -> dict[str, str]:
    """Return by label each column's kind, its spelling, and what is derived from it.

    Of what was `learned` from the target, only the use of a column's words is told.
    """
    descriptions: list[str] = list(schema.kinds)
    for j in schema.categorical_columns:
        n_values = len(schema.reader.column_type(j).coder.categories)
        noun = "value" if n_values == 1 else "values"
        if j in schema.free_text:
            descriptions[j] = f"text ({n_values:,} recurring {noun})"
        else:
            descriptions[j] = f"category ({n_values:,} {noun})"
    for j, spelling in schema.spellings.items():
        if schema.kinds[j] not in ("category", "text"):
            details = [*spelling.all_formats, spelling.unit]
            details.append("decimal comma" if spelling.decimal == "," else "")
            listed = ", ".join(filter(None, details))
            descriptions[j] += f" from text ({listed})" if listed else " from text"
    for derived in schema.derived:
        descriptions[derived.column] += f"; {derived.describe()}"
    for scores in learned:
        if isinstance(scores, TextScores):
            descriptions[scores.column] += "; words"
    return dict(zip(schema.labels, descriptions, strict=True))


def columns_as_html(descriptions: dict[str, str]) -> str:
    shown = list(islice(descriptions.items(), _MAX_SHOWN))
    if len(descriptions) > _MAX_SHOWN:
        shown.append((f"{len(descriptions) - _MAX_SHOWN:,} more", "see column_readings_"))
    rows = "".join(
        f"<tr><td>{html.escape(label)}</td><td>{html.escape(text)}</td></tr>"
        for label, text in shown
    )
    return f"<details><summary>How the columns were read</summary><table>{rows}</table></details>"

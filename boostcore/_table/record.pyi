from collections.abc import Callable
from typing import Any

import numpy as np

def count_plain_rows(X: Any, n_columns: int) -> int: ...
def encode_record(
    cells: list[Any], shortcuts: list[Any], convert: Callable[[int, Any], float]
) -> np.ndarray: ...

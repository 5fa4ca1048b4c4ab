"""A table and the vectors that go with it, divided into the same partitions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from dask import delayed
from dask.delayed import Delayed
from narwhals.dependencies import get_pandas

from boostcore.data.readers.arrays import as_array
from boostcore.data.readers.containers import is_dask
from boostcore.data.subsets import count_rows, indexable
from boostcore.distributed import internals
from boostcore.distributed.cluster import Cluster
from boostcore.partitioned.partition import Partition, copy_rows, is_pandas, join


def is_frame(collection: Any) -> bool:
    return not hasattr(collection, "chunks")


def in_whole_rows(collection: Any, name: str) -> Any:
    """Join the blocks of an array that lie side by side."""
    if is_frame(collection) or collection.ndim == 1:
        return collection
    if collection.ndim != 2:
        raise ValueError(f"{name} has {collection.ndim} dimensions; a table has two.")
    return collection if collection.numblocks[1] == 1 else collection.rechunk({1: -1})


@dataclass(frozen=True)
class Partitions:
    """Tasks that each give a `Partition`, and a collection or a list that tells their lengths."""

    tasks: list[Delayed]
    _lengths: Any

    @classmethod
    def of(cls, cluster: Cluster, given: Mapping[str, Any], suffix: str = "") -> Self:
        """Align the vectors with X by position, as they would be if all were computed."""
        constants = {name: one for name, one in given.items() if one is None or np.isscalar(one)}
        members = {
            name: in_whole_rows(one, name + suffix) if is_dask(one) else _in_memory(one, name)
            for name, one in given.items()
            if name not in constants or name == "X"
        }
        if _go_together(list(members.values())):
            rows, lengths = _zipped(list(members.values())), list(members.values())[-1]
        else:
            rows, lengths = _realigned(cluster, members, suffix)
        return cls(
            [delayed(_checked)(list(members), one, constants, suffix) for one in rows], lengths
        )

    def guess_lengths(self, cluster: Cluster) -> list[int]:
        """A vector is quick to read, but Dask need not divide it as it does with the table."""
        known = self._lengths
        return known if isinstance(known, list) else _lengths(cluster, known)


def _in_memory(values: Any, name: str) -> Any:
    if name == "X":
        return indexable(values)
    return values if is_pandas(values) else as_array(values, name)


def _known_lengths(member: Any) -> list[int] | None:
    if not is_dask(member):
        return [count_rows(member)]
    return None if is_frame(member) or np.isnan(member.shape[0]) else list(member.chunks[0])


def _lengths(cluster: Cluster, member: Any) -> list[int]:
    return _known_lengths(member) or cluster.compute(
        list(map(delayed(count_rows), _blocks(member)))
    )


def _blocks(member: Any) -> list[Any]:
    if not is_dask(member):
        return [delayed(member, traverse=False)]
    if is_frame(member):
        member = internals.simplified(member)
    # Dask's last optimisations merge a frame's partitions, by the columns that are read.
    blocks = member.to_delayed(optimize_graph=False)
    return blocks if is_frame(member) else blocks.ravel().tolist()


def _go_together(members: list[Any]) -> bool:
    known = {tuple(lengths) for lengths in map(_known_lengths, members) if lengths}
    counts = {member.npartitions if is_dask(member) else None for member in members}
    return len(known) <= 1 and len(counts) == 1


def _zipped(members: list[Any]) -> Sequence[Any]:
    if not all(is_dask(member) and is_frame(member) for member in members):
        return list(zip(*map(_blocks, members), strict=True))
    # As one expression, frames share the steps before them. A shuffle that ran once for each
    # could leave their rows in different orders.
    first, *others = members
    meta = internals.empty_partition(first)
    return _blocks(first.map_partitions(_listed, *others, meta=meta, enforce_metadata=False))


def _listed(*members: Any) -> list[Any]:
    return list(members)


def _realigned(
    cluster: Cluster, members: dict[str, Any], suffix: str
) -> tuple[list[Any], list[int]]:
    lengths = _lengths(cluster, members["X"])
    columns = [_blocks(members["X"])]
    for name, member in list(members.items())[1:]:
        own = _lengths(cluster, member)
        if sum(own) != sum(lengths):
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: "
                f"X{suffix} has {sum(lengths)} rows and {name}{suffix} has {sum(own)}."
            )
        blocks, bounds = _blocks(member), np.cumsum([0, *lengths]).tolist()
        columns.append(
            [
                delayed(join)(
                    [delayed(copy_rows)(blocks[i], *span) for i, *span in overlaps(own, *both)]
                )
                for both in pairwise(bounds)
            ]
        )
    return list(zip(*columns, strict=True)), lengths


def overlaps(lengths: Sequence[int], first: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Yield each block that holds or borders on some rows, with the span of those within it."""
    bounds = np.cumsum([0, *lengths])
    for index in np.flatnonzero((bounds[:-1] <= end) & (bounds[1:] >= first)).tolist():
        start = int(bounds[index])
        yield index, max(first - start, 0), min(end - start, lengths[index])


def _checked(
    names: list[str], members: Sequence[Any], constants: Partition, suffix: str
) -> Partition:
    X, partition = members[0], dict(zip(names, members, strict=True))
    for name, member in partition.items():
        check_alignment(X, member, f"X{suffix} and {name}{suffix}")
    n_rows = count_rows(X)
    return {
        name: np.full(n_rows, one) for name, one in constants.items() if one is not None
    } | partition


def check_alignment(X: Any, vector: Any, names: str) -> None:
    if count_rows(vector) != count_rows(X):
        raise ValueError(
            f"{names} are partitioned differently: a partition has {count_rows(X)} and "
            f"{count_rows(vector)} of their rows. Take both from one frame, or give them the same "
            "partitions."
        )
    if not (is_pandas(X) and is_pandas(vector)) or X.index.equals(vector.index):
        return
    is_unlabelled = vector.index.equals(get_pandas().RangeIndex(len(vector)))
    if not is_unlabelled and X.index.sort_values().equals(vector.index.sort_values()):
        raise ValueError(
            f"{names} hold a partition's rows in different orders. Take both from one frame."
        )

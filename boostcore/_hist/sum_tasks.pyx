"""Dividing the work on some nodes' histograms into tasks of about equal size.

A task is cheapest if it sums a whole node for a pair of feature groups: they share a row-major
block, which is then fetched once. If that leaves the threads too few tasks, a pair is taken apart,
or a node's rows are divided into parts whose sums must be merged.
"""

cimport cython
from libc.string cimport memset

from boostcore._common.cells cimport Cell
from boostcore._hist.histogram cimport place, room_for
from boostcore._hist.layout cimport GroupLayout, count_group_cells

cdef enum:
    # With this many, the threads end at about the same time.
    TASKS_PER_THREAD = 4
    # Merging a part of this many rows costs little beside summing it.
    AMPLE_PART_ROWS = 2048
    # Below this, two threads do better with a group each than with half of the rows each.
    MIN_ROWS_TO_HALVE = 8192
    MIN_PART_ROWS = 256


cdef inline int64_t min_part_rows(const GroupLayout* group, int64_t n_table_rows) noexcept nogil:
    """A part should have as many additions as it has cells to merge."""
    if group.row_starts != NULL:
        return group.n_summed * n_table_rows // (group.row_starts[n_table_rows] + 1) + 1
    return group.n_summed // max(group.n_bundles, 1)


@cython.final
cdef class SumTasks:
    def __cinit__(self, Layout layout, int n_threads):
        self.layout, self.n_threads, self.arena = layout, n_threads, Arena()
        self.n_table_rows = layout.table.n_rows

    cdef void start(self, int64_t cost) noexcept nogil:
        """Begin anew, for nodes whose `cost_of` adds up to `cost`."""
        self.count, self.n_part_cells, self.cost = 0, 0, cost

    cdef int add_node(self, int32_t step, int64_t n_rows, bint wide) except -1 nogil:
        cdef const GroupLayout* groups = self.layout.groups
        cdef int32_t first, end, n_groups = self.layout.n_groups, n_pairs = (n_groups + 1) // 2
        cdef int64_t n_parts, n_threads = self.n_threads, max_tasks = TASKS_PER_THREAD * n_threads
        cdef int64_t n_tasks = min(
            max(self.cost * n_pairs // AMPLE_PART_ROWS, n_threads), max_tasks
        )
        # The tasks that each pair of this node should get, as a share of all tasks.
        cdef double share = <double>cost_of(n_rows) / (self.cost * max(n_pairs, 1))
        cdef bint needs_more = n_threads > 1 and share * max_tasks > 1
        for first from 0 <= first < n_groups by 2:
            end = min(first + 2, n_groups)
            n_parts = min(
                <int64_t>(share * n_tasks + 0.5),
                n_threads,
                n_rows // max(min_part_rows(&groups[first], self.n_table_rows), MIN_PART_ROWS),
            )
            if n_parts > end - first or (n_parts == 2 and n_rows >= MIN_ROWS_TO_HALVE):
                self._add(step, first, end, n_parts, wide)
            elif needs_more and end - first == 2:
                self._add(step, first, first + 1, 1, wide)
                self._add(step, first + 1, end, 1, wide)
            else:
                self._add(step, first, end, 1, wide)
        return 0

    cdef int place_parts(self, Histograms histograms) except -1 nogil:
        """Give memory to the tasks that cannot use their worker's."""
        histograms.reserve_parts(self.n_part_cells)
        cdef Cell* memory = histograms.part_cells
        cdef Py_ssize_t index
        for index in range(self.count):
            if self.tasks[index].n_parts > 1:
                place(&self.tasks[index].scratch, memory)
                memory += room_for(&self.tasks[index].scratch)
        return 0

    cdef int _add(
        self, int32_t step, int32_t first_group, int32_t end_group, int32_t n_parts, bint wide
    ) except -1 nogil:
        cdef const GroupLayout* groups = self.layout.groups
        cdef int32_t part, first_segment = groups[first_group].first_segment
        cdef int32_t n_segments = groups[end_group - 1].end_segment - first_segment
        cdef SumTask task
        if self.count + n_parts > self.capacity:
            self.capacity = 2 * (self.count + n_parts)
            self.tasks = <SumTask*>self.arena.enlarge(self.tasks, self.capacity, sizeof(SumTask))
        memset(&task, 0, sizeof(SumTask))
        task.step, task.n_parts, task.scratch.wide = step, n_parts, wide
        task.scratch.first_group, task.scratch.end_group = first_group, end_group
        task.scratch.first_cell = groups[first_group].start
        task.scratch.n_cells = count_group_cells(self.layout, first_group, end_group)
        task.end_segment = first_segment
        for part in range(n_parts):
            task.part, task.first_segment = part, task.end_segment
            task.end_segment = first_segment + (part + 1) * n_segments // n_parts
            self.tasks[self.count + part] = task
        self.count += n_parts
        if n_parts > 1:
            self.n_part_cells += n_parts * room_for(&task.scratch)
        return 0

"""Threads share out tasks: each runs once, and a failure reaches the caller."""

import threading
import time

import pytest

from boostcore._common.thread_pool import run_with_pool

pytestmark = pytest.mark.parametrize("size", [1, 2, 5])


def test_every_task_of_every_job_runs_once_before_the_job_returns(size):
    def post_jobs(pool):
        for n_tasks in [0, 1, 2, 3, 7, 64] * 40:
            done = []
            pool.each(lambda index, worker, done=done: done.append(index), n_tasks)
            assert sorted(done) == list(range(n_tasks))
        return "finished"

    assert run_with_pool(size, post_jobs) == "finished"


def test_each_worker_is_one_thread_and_all_work_at_once(size):
    everyone, threads = threading.Barrier(size), {}

    def meet(index, worker):
        threads[worker] = threading.get_ident()
        everyone.wait(timeout=30)

    run_with_pool(size, lambda pool: pool.each(meet, size))
    assert sorted(threads) == list(range(size))
    assert len(set(threads.values())) == size
    assert threads[0] == threading.get_ident()


@pytest.mark.parametrize("failing", [0, 5, 9])
def test_a_failure_is_raised_once_no_task_runs_and_the_pool_goes_on(size, failing):
    running, done = set(), []

    def task(index, worker):
        if index == failing:
            raise KeyError(index)
        running.add(index)
        time.sleep(0.002)
        running.remove(index)

    def post_jobs(pool):
        with pytest.raises(KeyError, match=str(failing)):
            pool.each(task, 10)
        assert not running
        pool.each(lambda index, worker: done.append(index), 10)

    run_with_pool(size, post_jobs)
    assert sorted(done) == list(range(10))


@pytest.mark.parametrize("count", [1, 2, 3])
def test_subpools_have_all_threads_at_once_and_run_every_task_of_their_own_jobs(size, count):
    count, everyone, done = min(count, size), threading.Barrier(size), []

    def meet(index, subpool):
        subpool.each(lambda task, worker: everyone.wait(timeout=30), subpool.size)

    def post_job(index, subpool):
        own = []
        subpool.each(lambda task, worker: own.append(task), index)
        done.append(sorted(own))

    def post_jobs(pool):
        subpools = pool.divide(count)
        subpools.each(meet, count)
        for _ in range(20):
            subpools.each(post_job, 7)

    run_with_pool(size, post_jobs)
    assert sorted(done) == [list(range(index)) for index in range(7) for _ in range(20)]


def test_a_failure_in_a_subpool_reaches_the_caller_and_the_subpools_go_on(size):
    done = []

    def post_job(index, subpool):
        subpool.each(lambda task, worker: 1 / (index + task - 7), 4)

    def post_jobs(pool):
        subpools = pool.divide(min(size, 2))
        with pytest.raises(ZeroDivisionError):
            subpools.each(post_job, 5)
        subpools.each(lambda index, subpool: done.append(index), 5)

    run_with_pool(size, post_jobs)
    assert sorted(done) == list(range(5))


def test_helpers_come_back_after_a_pause_and_after_teams_of_other_sizes(size):
    def meet(pool):
        everyone = threading.Barrier(pool.size)
        pool.each(lambda index, worker: everyone.wait(timeout=30), pool.size)
        return pool.size

    sizes = [size, *range(2, 13), size]
    assert [run_with_pool(n, meet) for n in sizes] == sizes
    time.sleep(0.1)
    assert run_with_pool(size, meet) == size


def test_a_call_inside_another_gets_a_pool_of_its_own(size):
    assert run_with_pool(size, lambda outer: run_with_pool(size, lambda inner: inner is not outer))


def test_a_failure_outside_tasks_dismisses_the_pool(size):
    with pytest.raises(ZeroDivisionError):
        run_with_pool(size, lambda pool: 1 / 0)

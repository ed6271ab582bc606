"""Running jobs on threads, and cutting work into jobs."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import joblib

# Unlike `os.cpu_count`, this respects the limits of a container or a cluster's job.
core_count = cache(joblib.cpu_count)
_this_thread = threading.local()


def thread_count() -> int:
    """Return `OMP_NUM_THREADS` if it is set, and otherwise the cores this process may use."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return int(setting) if setting.isdecimal() and int(setting) > 0 else core_count()


def parallel_map[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job]
) -> Iterator[Result]:
    """Yield `function(job)` in order. A call from within a job stays on that job's thread."""
    threads = min(thread_count(), len(jobs))
    if threads < 2 or getattr(_this_thread, "is_worker", False):
        yield from map(function, jobs)
        return
    with ThreadPoolExecutor(threads, initializer=_mark_worker) as pool:
        yield from pool.map(function, jobs)


def parallel_sum[Job](function: Callable[[Job], Any], jobs: Sequence[Job]) -> Any:
    """Add up `function(job)` in the jobs' order, so the thread count can't change the rounding."""
    return sum(parallel_map(function, jobs))


def one_ahead[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job]
) -> Iterator[Result]:
    """Yield `function(job)` in order. Another thread computes the next while the caller has one."""
    with ThreadPoolExecutor(1) as pool:
        result = function(jobs[0])
        for job in jobs[1:]:
            coming = pool.submit(function, job)
            yield result
            result = coming.result()
    yield result


def spans(length: int, longest: int) -> list[slice]:
    """Cut `range(length)` into the fewest near-equal slices of at most `longest`."""
    count = max(1, -(-length // max(1, longest)))
    return [slice(*ends) for ends in pairwise(length * i // count for i in range(count + 1))]


def _mark_worker() -> None:
    _this_thread.is_worker = True

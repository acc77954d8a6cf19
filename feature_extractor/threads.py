"""The second core. Kernels and Arrow release the GIL, so a thread is enough."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items while another thread is already making the next."""
    iterator = iter(items)
    worker = ThreadPoolExecutor(1, "ahead")
    try:
        coming = [worker.submit(next, iterator, None) for _ in range(2)]
        while (item := coming.pop(0).result()) is not None:
            coming.append(worker.submit(next, iterator, None))
            yield item
    finally:
        worker.shutdown(wait=False, cancel_futures=True)

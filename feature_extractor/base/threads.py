"""The second core. Kernels and Arrow release the GIL, so a thread is enough."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The items, while another thread is already making the next. It begins at once."""
    iterator, worker = iter(items), ThreadPoolExecutor(1, "ahead")
    coming = [worker.submit(next, iterator, None) for _ in range(2)]

    def made() -> Iterator[Item]:
        try:
            while (item := coming.pop(0).result()) is not None:
                coming.append(worker.submit(next, iterator, None))
                yield item
        finally:
            worker.shutdown(wait=False, cancel_futures=True)

    return made()


@contextlib.contextmanager
def behind(consume: Callable[[Item], None]) -> Iterator[Callable[[Item], None]]:
    """Yield a function that hands an item to another thread. The block waits for the last."""
    pending: list[Future[None]] = []

    def hand_over(item: Item) -> None:
        pending.append(worker.submit(consume, item))
        if len(pending) > 1:
            pending.pop(0).result()

    with ThreadPoolExecutor(1, "behind") as worker:
        yield hand_over
        for last in pending:
            last.result()

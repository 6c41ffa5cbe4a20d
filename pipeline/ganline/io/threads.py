"""Bounded thread pools, so that decoding and encoding overlap with a model's computation."""

import itertools
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

THREAD_COUNT = min(os.process_cpu_count() or 1, 8)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int = THREAD_COUNT
) -> Generator[Result]:
    """Like `map`, with a bounded buffer. If `items` raises, all earlier results are yielded first."""
    input_errors: list[Exception] = []

    def read_until_error() -> Iterator[Item]:
        try:
            yield from items
        except Exception as error:  # `Executor.map` would cancel the buffered items
            input_errors.append(error)

    with ThreadPoolExecutor(thread_count) as executor:
        yield from executor.map(function, read_until_error(), buffersize=thread_count)
    if input_errors:
        raise input_errors[0]


def prefetch_items[Item](items: Iterable[Item]) -> Generator[Item]:
    """Yield `items`, which a background thread computes in advance."""
    iterator = iter(items)
    for batch in map_in_threads(lambda _: list(itertools.islice(iterator, 1)), itertools.count(), 1):
        if not batch:
            return
        yield batch[0]

import itertools

import pytest

from ganline.io.threads import THREAD_COUNT, map_in_threads, prefetch_items


def test_results_keep_their_order_and_few_items_are_read_ahead():
    numbers = itertools.count()
    assert list(itertools.islice(map_in_threads(str, numbers), 50)) == [str(number) for number in range(50)]
    assert next(numbers) <= 51 + THREAD_COUNT


def test_what_came_before_a_bad_input_is_not_lost():
    results = []
    with pytest.raises(ValueError, match="three"):
        results.extend(map_in_threads(str, map(int, ["1", "2", "three"])))
    assert results == ["1", "2"]


def test_prefetching_keeps_the_order_and_raises_the_input_s_error():
    assert list(prefetch_items([0, None, 2])) == [0, None, 2]
    results = []
    with pytest.raises(ValueError, match="three"):
        results.extend(prefetch_items(map(int, ["1", "2", "three"])))
    assert results == [1, 2]

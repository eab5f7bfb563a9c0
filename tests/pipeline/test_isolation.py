from concurrent.futures import BrokenExecutor

import pytest

from rca.pipeline.isolation import isolate


def failing(*errors):
    """Work that raises each error once, and then succeeds."""
    left = list(errors)

    def work(group):
        if left:
            raise left.pop()
        return group

    return work


@pytest.mark.parametrize(("most", "good", "bad"), [(9, [1, 2, 3, 4, 5], [0, 0]), (1, [1, 2], [0, 3, 4, 0, 5])])
def test_bad_items_are_found_up_to_the_limit_and_the_rest_keep_their_order(most, good, bad):
    results, failures = isolate([0, 1, 2, 3, 4, 0, 5], lambda group: [n * n // n for n in group], most)
    assert ([n for result in results for n in result], [item for item, _ in failures]) == (good, bad)


@pytest.mark.parametrize(("crashes", "blamed"), [(2, 0), (3, 1)])
def test_an_item_is_blamed_only_for_its_third_crash(crashes, blamed):
    assert len(isolate(["a"], failing(*[BrokenExecutor()] * crashes))[1]) == blamed


def test_no_item_is_blamed_for_a_full_disk():
    with pytest.raises(OSError, match="full"):
        isolate(["a"], failing(OSError("full")))

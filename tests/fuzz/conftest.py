import random

import pytest

from tests.mutations import ROUNDS


@pytest.fixture
def rounds():
    """A generator for each round, so that a failing one can be had again from its number."""

    def rounds():
        for number in range(ROUNDS):
            print("round", number)
            yield random.Random(number)

    return rounds()

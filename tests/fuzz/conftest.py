"""Seeded mutations of sound inputs. FLOWGAUGE_FUZZ_ROUNDS makes a long run of it."""

import os
import random

import pytest


@pytest.fixture
def rounds():
    """A generator for each round, so that a failing one can be had again from its number."""

    def rounds():
        for number in range(int(os.environ.get("FLOWGAUGE_FUZZ_ROUNDS", "40"))):
            print("round", number)
            yield random.Random(number)

    return rounds()

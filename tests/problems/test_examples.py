import numpy as np
import pytest
from cases import assert_mean_regret

import infodirected as ids
from infodirected import problems


@pytest.mark.parametrize("p", [1e-6, 0.01, 0.2, 0.33])
def test_randomization_probability_matches_closed_form(p):
    decision = ids.Agent(problems.randomization(p), ids.IDS(), seed=0).act()
    assert decision.probabilities[1] == pytest.approx(p / (1 - 2 * p), rel=1e-6)


@pytest.mark.parametrize(
    ("belief", "size", "expected"),
    [
        (problems.revealing(10), 10, 1 - sum(1 / np.arange(1, 11)) / 20),
        (problems.bisection(8), 8, 3 - 1 + 1 / 8),
        (problems.assortment(7, 3), 7, (1 - 3 / 7) + (1 - 6 / 7)),
    ],
    ids=["revealing", "bisection", "assortment"],
)
def test_example_regret_matches_closed_form(belief, size, expected):
    assert_mean_regret(ids.simulate(belief, ids.IDS(), size, 4000), expected)
    assert_mean_regret(ids.simulate(belief, ids.Thompson(), size, 4000), (size - 1) / 2)

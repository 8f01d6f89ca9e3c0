import numpy as np
import pandas as pd
import pytest

import infodirected as ids
from infodirected.core.policy import Policy
from infodirected_experiments.findings import Run, Runs
from infodirected_experiments.instances.leaderboard_problems import PROBLEMS
from infodirected_experiments.reporting.leaderboard import build_ranking_table
from infodirected_experiments.studies.leaderboard import judge_problem

POLICY_CLASSES = [
    value for value in vars(ids).values() if isinstance(value, type) and issubclass(value, Policy)
]


@pytest.mark.parametrize("name", PROBLEMS)
def test_problem_lists_every_policy_that_fits(name):
    problem = PROBLEMS[name]
    listed_classes = {ids.ContextualIDS, *map(type, problem.policies.values())}
    for policy_class in set(POLICY_CLASSES) - listed_classes:
        with pytest.raises(ValueError, match="cannot use belief"):
            ids.simulate(problem.belief, policy_class(), 1, 1)


@pytest.mark.parametrize(("shift", "expected"), [(1, "holds"), (-1, "fails"), (0, "inconclusive")])
def test_verdict_follows_best_other_policy(shift, expected):
    regret = np.linspace(5, 50, 100)[:, None]
    noise = np.resize([0.5, -0.5], (100, 1))
    curves = {"ids": regret, "greedy": regret + 9, "thompson": (regret + shift + noise)[:40]}
    runs = Runs(Run(key, {}, ids.Result(np.array([1000]), value)) for key, value in curves.items())
    (claim,) = judge_problem("bernoulli", runs, is_covered=True)
    assert claim.verdict == expected


def test_ranking_marks_paired_differences():
    rows = pd.DataFrame(
        {
            "problem": "a",
            "policy": ["ids", "greedy", "moss", "thompson"],
            "regret": [10.0, 20.0, 11.0, 5.0],
            "excess": [0, 10, 1, -5],
            "excess_stderr": [0, 1, 1, 1],
        }
    )
    assert build_ranking_table(rows).a.tolist() == ["† 5", "10", "≈ 11", "20"]

import numpy as np
import pytest
from user_classes import (
    ACTIONS,
    ALL_BELIEFS,
    REGRESSIONS,
    LoggingPolicy,
    assert_results_equal,
    sample_normal_features,
)

import infodirected as ids
from infodirected.environments import RandomFeatures

ENVIRONMENT = RandomFeatures(sample_normal_features)


@pytest.mark.parametrize("name", REGRESSIONS)
def test_regret_is_scored_against_each_rounds_features(name):
    theta = np.array([2, -1])
    policy = LoggingPolicy()
    result = ids.simulate(REGRESSIONS[name], policy, 40, 1, environment=ENVIRONMENT, truth=theta)
    means = np.array([entry["features"] for entry in policy.rounds]) @ theta
    actions = [arm for _, arm, _, _ in policy.updates]
    assert len(np.unique(means)) == 40 * 5
    assert result.mean == pytest.approx((means.max(axis=1) - means[np.arange(40), actions]).sum())


def test_outcomes_have_noise_variance_of_belief():
    belief = ids.LinearGaussian(ACTIONS, [0, 0], np.eye(2), noise_variance=9.0)
    policy = LoggingPolicy()
    ids.simulate(belief, policy, 3000, 1, environment=ENVIRONMENT, truth=[20, -10])
    noise = [outcome - np.dot(features, [20, -10]) for _, _, outcome, features in policy.updates]
    assert np.mean(np.square(noise)) == pytest.approx(9, rel=4 * np.sqrt(2 / 3000))


@pytest.mark.parametrize("name", REGRESSIONS)
def test_truth_is_drawn_from_prior(name):
    # The policy selects action 1, of mean 0, so the regret is max(θ₀, 0).
    environment = RandomFeatures(lambda rng, count: np.tile([[1.0, 0], [0, 0]], (count, 1, 1)))
    result = ids.simulate(REGRESSIONS[name], LoggingPolicy(), 1, 400, environment=environment)
    inclusion = 0.5 if name == "sparse" else 1
    assert abs(result.mean - inclusion / np.sqrt(2 * np.pi)) < 4 * result.stderr


@pytest.mark.parametrize("name", REGRESSIONS)
@pytest.mark.parametrize(
    "policy", [ids.IDS(), ids.ContextualIDS(), ids.Thompson()], ids=lambda policy: policy.name
)
def test_regret_flattens(name, policy):
    options = {"environment": ENVIRONMENT, "truth": [1, -1], "recent": 4}
    result = ids.simulate(REGRESSIONS[name], policy, 100, 3, **options)
    # A uniform policy has regret 1.16·|θ| = 1.64 in each round.
    assert (result.regret - result.until(50).regret).mean() < 50 * 1.64 / 10


def test_policies_face_equal_truths_and_features():
    # With equal rows, an outcome is θ·x plus noise whichever action is selected.
    environment = RandomFeatures(lambda rng, count: rng.normal(size=(count, 1, 2)).repeat(4, 1))
    first, second = (
        ids.simulate(REGRESSIONS["linear"], policy, 30, 4, environment=environment, record=True)
        for policy in (ids.IDS(), ids.Thompson())
    )
    assert (first.trace.action != second.trace.action).any()
    np.testing.assert_allclose(first.trace.outcome, second.trace.outcome, atol=1e-12)


def test_sampler_that_mutates_itself_is_copied_for_each_trial():
    class GrowingSampler:
        scale = 1

        def __call__(self, rng, round_count):
            self.scale += 1
            return self.scale * sample_normal_features(rng, round_count)

    options = {"environment": RandomFeatures(GrowingSampler())}
    expected = ids.simulate(REGRESSIONS["linear"], ids.Thompson(), 20, 3, **options)
    actual = ids.simulate(REGRESSIONS["linear"], ids.Thompson(), 20, 3, **options)
    assert_results_equal(actual, expected)


def test_invalid_arguments_raise_descriptive_errors():
    def simulate(belief=REGRESSIONS["linear"], environment=ENVIRONMENT, **options):
        ids.simulate(belief, ids.Thompson(), 5, 1, environment=environment, **options)

    with pytest.raises(ValueError, match=r"sample_features must be a function.*got ndarray"):
        RandomFeatures(np.zeros((5, 3, 2)))
    with pytest.raises(ValueError, match=r"sample_features\(rng, 1\) must have shape \(1, any, 2"):
        simulate(environment=RandomFeatures(lambda rng, count: np.zeros((count, 3, 4))))
    with pytest.raises(ValueError, match=r"features needs a regression belief.*got BetaBernoulli"):
        simulate(ALL_BELIEFS["beta"])
    with pytest.raises(ValueError, match=r"truth .* must have shape \(2\); got \(3,\)"):
        simulate(truth=[1, 2, 3])
    with pytest.raises(ValueError, match="contexts cannot be combined"):
        simulate(contexts=ids.Contexts([[0, 1]]))
    with pytest.raises(ValueError, match="one noise_variance"):
        simulate(ids.LinearGaussian(ACTIONS, [0, 0], np.eye(2), noise_variance=[1, 2, 3]))

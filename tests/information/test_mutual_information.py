import numpy as np
import pytest
import reference
from cases import assert_near
from scipy import special, stats

import infodirected as ids


def build_nodes(centers, widths, edge_count=25):
    """Return Gauss–Legendre nodes and weights that resolve a Gaussian at each center."""
    edges = np.outer(widths, np.linspace(-9, 9, edge_count)) + np.asarray(centers)[:, None]
    return reference.build_quadrature(edges)


def compute_gaussian_information(mean, variance, noise_variance, arm):
    """Average the divergence of p_best over the arm's posterior mean after one outcome."""
    std = np.sqrt(variance)
    new_std = std.copy()
    new_std[arm] = (1 / variance[arm] + 1 / noise_variance[arm]) ** -0.5
    shift_std = variance[arm] / np.sqrt(variance[arm] + noise_variance[arm])
    centers = np.clip(mean, mean[arm] - 9 * shift_std, mean[arm] + 9 * shift_std)
    widths = np.minimum(np.hypot(std, new_std[arm]), shift_std)
    new_means, weights = build_nodes(centers, widths, 10)
    weights = weights * stats.norm.pdf(new_means, mean[arm], shift_std)
    p_best = []
    for new_mean in new_means:
        means = np.where(np.arange(len(mean)) == arm, new_mean, mean)
        x, dx = build_nodes(means, new_std, 13)
        z = (x - means[:, None]) / new_std[:, None]
        log_cdf = special.log_ndtr(z)
        row = np.exp(log_cdf.sum(0) - log_cdf - z * z / 2) @ dx / new_std
        p_best.append(row / row.sum())
    weights /= weights.sum()
    return weights @ special.kl_div(p_best, weights @ p_best + 1e-300).sum(1)


GAUSSIAN_CASES = {
    "prior": ([0, 0, 0], [1, 1, 1], 1),
    "mixed": ([0.3, 0, -1, 0.2], [0.01, 0.5, 1, 0.05], 1),
    "unequal_noise": ([0, 0, 0.1], [1, 1, 0.2], [0.1, 9, 1]),
    "many_outcomes": ([0, 1e-3, 2e-4], [1e-6, 2e-6, 1e-7], 1),
    "improbable_rival": ([0, -5.5], [0.2, 0.8], 1),
    "vague": ([0, 1, 0], [100, 0.5, 100], 1),
    "vague_beside_narrow": ([0, 0.5, 0.502], [1e4, 1e-5, 1e-5], 1e-3),
    "tiny_noise": ([0, 0.4, -1], [1, 0.3, 2], 1e-10),
}


@pytest.mark.parametrize("name", GAUSSIAN_CASES)
def test_gaussian_gain_matches_literal_integral(name):
    belief = ids.Gaussian(*GAUSSIAN_CASES[name])
    arguments = belief.mean, belief.variance, belief.noise_variance
    expected = [compute_gaussian_information(*arguments, arm) for arm in range(len(belief.mean))]
    assert_near(belief.assess("kl").gain, expected, 1e-4)


def compute_finite_information(belief, targets):
    """Equation 7, for `targets[h, v]` = P(the target is v | hypothesis h)."""
    means = (belief.hypotheses @ belief.actions.T).toarray()
    joint_weights = belief.posterior[:, None] * targets
    gains = []
    for column, variance in zip(means.T, belief.noise_variance, strict=True):
        centers = np.unique(column)
        y, dy = build_nodes(centers, np.full(len(centers), variance**0.5))
        joint = joint_weights.T @ stats.norm.pdf(y, column[:, None], variance**0.5)
        independent = np.outer(joint_weights.sum(0), joint.sum(0))
        gains.append(special.kl_div(joint, independent + 1e-300).sum(0) @ dy)
    return np.array(gains)


@pytest.mark.parametrize("scale", [1e-3, 0.3, 1, 3, 20, 1e5])
@pytest.mark.parametrize("concentration", [0.05, 1])
def test_finite_linear_gain_matches_literal_integral(scale, concentration):
    rng = np.random.default_rng(0)
    hypotheses, actions = scale * rng.integers(-2, 3, (9, 3)), rng.integers(-1, 2, (5, 3))
    prior = rng.dirichlet(np.full(9, concentration))
    belief = ids.FiniteLinear(prior, hypotheses, actions, rng.uniform(0.5, 2, 5))
    means = hypotheses @ actions.T
    for available in [0, 1, 2, 3, 4], [1, 3, 4]:
        targets = reference.compute_optimal_action_probabilities(means[:, available].round(9))
        expected = compute_finite_information(belief, targets)[available]
        assert_near(belief.assess("kl", available).gain, expected, 1e-4)


@pytest.mark.parametrize(("d", "s", "gap"), [(8, 2, 0.49), (6, 2, 0.02), (5, 1, 0.95), (6, 3, 0.3)])
def test_sparse_instance_gain_about_policy_matches_literal_integral(d, s, gap):
    belief, contexts, _ = ids.problems.sparse_instance(d, s, gap)
    agent = ids.Agent(belief, ids.ContextualIDS("kl", discount_pending=False), 0, contexts=contexts)
    rng = np.random.default_rng(0)
    for outcome_scale in 1, 10:
        arms = rng.integers(belief.action_count, size=6)
        agent.observe(arms, outcome_scale * rng.normal(size=6))
        expected = compute_finite_information(agent.belief, np.eye(belief.hypothesis_count))
        gains = np.fmax(*(agent.act(context=context).gain for context in (0, 1)))
        assert_near(gains, expected, 1e-4)


@pytest.mark.parametrize("policy", [ids.IDS("kl"), ids.ContextualIDS("kl")], ids=repr)
def test_candidate_search_selects_the_actions_of_a_full_assessment(policy):
    belief, contexts, _ = ids.problems.sparse_instance(12, 2, 0.4)
    arguments = belief.get_arguments() | {"prior": np.random.default_rng(0).dirichlet([5] * 36)}
    actual, expected = (
        ids.simulate(cls(**arguments), policy, 150, 4, contexts=contexts).pull_counts
        for cls in (type(belief), ids.FiniteLinear)
    )
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize(
    "belief",
    [ids.Gaussian([0, 1], [1, 2], 1), ids.FiniteLinear([0.3, 0.7], np.eye(2), np.eye(2), 1)],
)
def test_default_gain_is_the_variance_gain(belief):
    for information, assessed in (None, "variance"), ("kl", "kl"):
        decision = ids.Agent(belief, ids.IDS(information), 0).act()
        assert_near(decision.gain, belief.assess(assessed).gain, 1e-6)
    assert belief.assess("kl").gain.max() < 0.9 * belief.assess().gain.max()


def test_noiseless_finite_linear_rejects_kl():
    with pytest.raises(ValueError, match="'kl' is not exact"):
        ids.FiniteLinear([0.5, 0.5], np.eye(2), np.eye(2), 0).assess("kl")


@pytest.mark.parametrize("seed", range(12))
def test_gain_of_random_gaussian_arms_matches_literal_integral(seed):
    rng = np.random.default_rng(seed)
    arm_count = 2 + seed % 4
    variance = 10 ** rng.uniform(-3, 1.3, arm_count)
    mean = rng.normal(size=arm_count) * np.sqrt(variance + variance.min())
    belief = ids.Gaussian(mean, variance, 1)
    gain = belief.assess("kl").gain
    for arm in {gain.argmax(), 0}:
        expected = compute_gaussian_information(mean, variance, belief.noise_variance, arm)
        assert abs(gain[arm] - expected) <= 1e-4 * gain.max()

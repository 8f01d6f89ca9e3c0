import itertools
import os
import tracemalloc

import numpy as np
import pytest
import reference
from cases import assert_near, run_python
from scipy import spatial, stats

import infodirected as ids
from infodirected.core.assessor import MAX_POOL_BYTES
from infodirected.information import argmax_workspace
from infodirected.information.gaussian_argmax import estimate_argmax
from infodirected.information.hadamard_points import generate_hadamard_points
from infodirected.jit.dispatch import bind_kernel
from infodirected.numerics.sobol import generate_sobol_points


def build_belief(actions, mean, covariance=None):
    covariance = np.eye(len(mean)) if covariance is None else covariance
    return ids.LinearGaussian(actions, mean, covariance, noise_variance=1)


def assess_by_draws(belief, draw_count=100_000):
    normals = np.random.default_rng(0).standard_normal((draw_count, len(belief.mean)))
    return reference.assess_linear_draws(belief.actions, belief.mean + normals @ belief.factor.T)


def build_improbable_action_belief(spread, neighbor_count=2, gap=3.6):
    """Action 0 is improbable, with a large variance. The rest are within `spread` of action 1."""
    angles = 2 * np.pi * np.arange(neighbor_count) / neighbor_count
    neighbors = [[0, 1, spread * np.cos(angle), spread * np.sin(angle)] for angle in angles]
    actions = [[1, 0, 0, 0], [0, 1, 0, 0], *neighbors]
    return build_belief(actions, [-gap, 0, 0, 0], np.diag([1, 1e-6, 1, 1]))


@pytest.mark.parametrize("spread", [0, 1e-9, 1e-6, 1e-3, 0.01, 0.05])
def test_near_duplicates_of_greedy_action_do_not_hide_improbable_action(spread):
    assert 1.3e-4 < build_improbable_action_belief(spread).assess().p_best[0] < 1.6e-4


@pytest.mark.parametrize("gap", [3, 3.6, 5, 9, 12])
@pytest.mark.parametrize("neighbor_count", [3, 12, 200])
def test_improbable_action_has_exact_probability_and_regret(neighbor_count, gap):
    probability = stats.norm.sf(gap)
    expected_regret = stats.norm.pdf(gap) - gap * probability
    spread = 1e-4 * expected_regret
    assessment = build_improbable_action_belief(spread, neighbor_count, gap).assess()
    assert assessment.p_best[0] == pytest.approx(probability, rel=0.01, abs=0)
    assert assessment.regret[1] == pytest.approx(expected_regret, rel=0.03, abs=0)


def test_regret_levels_off_when_improbable_action_is_optimal():
    # IDS first selects action 0 after 10⁵ rounds on average, as it does without the neighbors.
    belief = build_improbable_action_belief(1e-9)
    result = ids.simulate(belief, ids.IDS(), 10**6, 1, truth=[3, 0, 0, 0], seed=0)
    assert result.regret - result.until(900_000).regret < 300  # 300,000 if it is never selected


def test_thompson_reports_played_frequencies_with_float32_copy_of_action():
    actions = [[0.1, 0.7, 0.3], [0.9, 0.2, 0.4], np.float32([0.9, 0.2, 0.4])]
    agent = ids.Agent(build_belief(actions, [-0.1, 0, 0]), ids.Thompson(), seed=0)
    decisions = [agent.act() for _ in range(10_000)]
    frequencies = np.bincount([decision.action for decision in decisions]) / len(decisions)
    np.testing.assert_allclose(decisions[0].probabilities, frequencies, atol=0.02)


@pytest.mark.parametrize("scale", [1e-2, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-10, 1e-12])
@pytest.mark.parametrize(
    ("cluster_count", "feature_count", "mean_scale"),
    [(2, 3, 0.3), (4, 3, 0), (4, 12, 0.3), (3, 6, 2)],
)
def test_near_duplicate_clusters_match_draws(scale, cluster_count, feature_count, mean_scale):
    rng = np.random.default_rng(cluster_count * feature_count)
    centers = rng.normal(size=(cluster_count, 1, feature_count))
    distances = np.array([0, scale, np.sqrt(scale)])[:, None]
    actions = centers + distances * rng.normal(size=(cluster_count, 3, feature_count))
    mean = mean_scale * rng.normal(size=feature_count)
    belief = build_belief(actions.reshape(-1, feature_count), mean)
    assessment = belief.assess()
    expected = assess_by_draws(belief)
    np.testing.assert_allclose(assessment.p_best, expected["p_best"], atol=0.02)
    assert_near(assessment.regret, expected["regret"], 0.02)
    assert_near(assessment.gain, expected["variance"], 0.06)


@pytest.mark.parametrize("scale", [1e-3, 1e-7, 1e-12])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_tied_near_duplicate_between_two_others_is_never_optimal(order, scale):
    actions = np.array([[1, 0], [1, scale], [1, -scale]])[list(order)]
    p_best = build_belief(actions, np.zeros(2)).assess().p_best
    np.testing.assert_allclose(p_best, np.array([0, 0.5, 0.5])[list(order)], atol=0.01)


def test_duplicates_share_probability_equally():
    rng = np.random.default_rng(0)
    actions = rng.normal(size=(10, 4))
    indices = rng.integers(10, size=30_000)
    mean = 0.3 * rng.normal(size=4)
    expected = build_belief(actions, mean).assess().p_best / np.bincount(indices)
    np.testing.assert_allclose(
        build_belief(actions[indices], mean).assess().p_best, expected[indices]
    )


def test_30000_tied_actions_match_draws():
    actions = np.random.default_rng(0).normal(size=(30_000, 3))
    assessment = build_belief(actions, np.zeros(3)).assess()
    vertices = spatial.ConvexHull(actions).vertices
    expected = assess_by_draws(build_belief(actions[vertices], np.zeros(3)))
    np.testing.assert_allclose(assessment.p_best[vertices], expected["p_best"], atol=0.02)
    assert_near(assessment.gain[vertices], expected["variance"], 0.06)


@pytest.mark.parametrize("feature_count", [3, 12])
def test_symmetric_tied_actions_get_equal_values(feature_count):
    vertices = np.array(list(itertools.product([-1, 1], repeat=feature_count)))
    rotation = stats.ortho_group.rvs(feature_count, random_state=0)
    actions = np.vstack([vertices, 0.5 * vertices]) @ rotation
    assessment = build_belief(actions, np.zeros(feature_count)).assess()
    p_best, gain = assessment.p_best.reshape(2, -1), assessment.gain.reshape(2, -1)
    assert not np.ptp(p_best, axis=1).any()
    assert not np.ptp(gain, axis=1).any()
    np.testing.assert_allclose(p_best[:, 0], [1 / len(vertices), 0], atol=1e-9)


def test_asymmetric_tied_actions_with_equal_moments_are_not_averaged():
    # Four equal arcs of a circle have isotropic moments, but only their ends are often optimal.
    angles = (np.arange(4)[:, None] * np.pi / 2 + np.linspace(0, 0.1, 200)).ravel()
    belief = build_belief(np.column_stack([np.cos(angles), np.sin(angles)]), np.zeros(2))
    end_probability = (np.pi / 2 - 0.1) / (4 * np.pi)
    p_best = belief.assess().p_best.reshape(4, -1)
    np.testing.assert_allclose(p_best[:, [0, -1]], end_probability, atol=0.01)


@pytest.mark.parametrize("seed", [1863, *range(10)])
def test_few_independent_actions_match_quadrature(seed):
    rng = np.random.default_rng(seed)
    action_count = rng.integers(2, 7)
    mean, variance = rng.normal(size=action_count), rng.uniform(0.2, 2, action_count)
    assessment = build_belief(np.eye(action_count), mean, np.diag(variance)).assess()
    expected = reference.assess_gaussian(mean, variance)
    assert_near(assessment.gain, expected["variance"], 0.03)
    assert_near(assessment.p_best, expected["p_best"], 0.015)


def test_memory_of_sobol_tables_is_bounded():
    build_belief(np.eye(2), np.zeros(2)).assess()  # compiles outside the measurement
    rng = np.random.default_rng(0)
    belief = build_belief(np.ones((1, 200)), rng.normal(size=200))
    agent = ids.Agent(belief, ids.Thompson(), seed=0)
    agent.act(features=rng.normal(size=(2, 200)))
    argmax_workspace._generate_points.cache_clear()
    tracemalloc.start()
    try:
        for row_count in range(2, 201, 2):
            agent.act(features=rng.normal(size=(row_count, 200)))
        for row_count in range(190, 200):  # each of these beliefs needs a table of its own size
            build_belief(rng.normal(size=(row_count, 200)), belief.mean).assess()
        retained_bytes = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert retained_bytes < 100e6 + MAX_POOL_BYTES  # each of the 110 tables takes up to 20 MB


@pytest.mark.parametrize("mean_scale", [0, 0.3, 3])
@pytest.mark.parametrize("row_count", [2, 5, 12, 28])
def test_assessment_does_not_depend_on_workspace_capacity(row_count, mean_scale):
    rng = np.random.default_rng(row_count)
    belief = build_belief(np.ones((1, 30)), mean_scale * rng.normal(size=30))
    features = rng.normal(size=(row_count, 30))
    small_agent, large_agent = (ids.Agent(belief, ids.IDS(), seed=0) for _ in range(2))
    large_table = rng.normal(size=(300, 30))
    large_agent.cancel_action(large_agent.act(features=large_table).action, large_table)
    expected, actual = (agent.act(features=features) for agent in (small_agent, large_agent))
    np.testing.assert_array_equal(actual.regret, expected.regret)
    np.testing.assert_array_equal(actual.gain, expected.gain)


def test_sobol_points_are_stratified_and_independent_of_table_size():
    points = generate_sobol_points(1024, 40)
    np.testing.assert_array_equal(generate_sobol_points(100, 7), points[:100, :7])
    assert (np.arange(1024) == np.sort((points * 1024).astype(int), axis=0).T).all()
    assert (np.histogram2d(*points.T[:2], bins=32, range=[[0, 1]] * 2)[0] == 1).all()


def test_sobol_points_load_from_disk_cache_without_scipy_stats(tmp_path):
    script = (
        "import sys; from infodirected.numerics.sobol import generate_sobol_points as generate;"
        "print(generate(64, 9).prod(0).sum(), 'scipy.stats' in sys.modules)"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    checksum = generate_sobol_points(64, 9).prod(0).sum()
    assert run_python("-c", script, env=environment) == f"{checksum} True"
    assert run_python("-c", script, env=environment) == f"{checksum} False"
    [path] = (tmp_path / "sobol").iterdir()
    path.write_bytes(path.read_bytes()[:1000])
    assert run_python("-c", script, env=environment) == f"{checksum} True"


@pytest.mark.parametrize("feature_count", [30, 70, 130])
def test_hadamard_sampling_equals_algorithm_3_on_its_points(feature_count):
    rng = np.random.default_rng(feature_count)
    candidate_count = feature_count + 9
    loadings = np.triu(rng.normal(size=(feature_count, candidate_count)))
    std = np.linalg.norm(loadings, axis=0)
    workspace = argmax_workspace.allocate_argmax_workspace(candidate_count + 1, 140)
    workspace.loadings[:feature_count, :candidate_count] = loadings
    workspace.std[:candidate_count] = std
    workspace.standardized_gap[:candidate_count] = 1
    workspace.exceedance_probability[:candidate_count] = stats.norm.sf(1)
    bind_kernel(run_argmax_estimate, workspace, int, int)(candidate_count, feature_count)
    points = generate_hadamard_points(8192, feature_count)[1]
    points = np.vstack([points, -points])
    scores = np.column_stack([points @ loadings - std, np.zeros(len(points))])
    is_argmax = scores == scores.max(axis=1, keepdims=True)
    actual = workspace.partial_moment[: candidate_count + 1, :feature_count]
    np.testing.assert_allclose(actual, is_argmax.T @ points / len(points), atol=3e-4)
    np.testing.assert_allclose(workspace.p_best[: len(actual)], is_argmax.mean(axis=0), atol=2e-4)


def run_argmax_estimate(workspace, candidate_count, dimension_count):
    estimate_argmax(workspace, candidate_count, dimension_count, False)


def test_hadamard_points_are_standard_normal():
    points = generate_hadamard_points(8192, 100)[1]
    np.testing.assert_allclose(points.T @ points / len(points), np.eye(100), atol=0.06)
    assert max(stats.kstest(column, "norm").statistic for column in points.T) < 0.03


def test_gaussian_process_of_low_numerical_rank_matches_the_literal_posterior():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 120)
    kernel = np.exp(-0.5 * ((x[:, None] - x) / 0.1) ** 2)
    agent = ids.Agent(ids.LinearGaussian(np.eye(120), np.zeros(120), kernel, 0.1), ids.IDS(), 0)
    arms, outcomes = rng.integers(120, size=6), rng.normal(size=6)
    agent.observe(arms, outcomes)
    weights = kernel[:, arms] @ np.linalg.inv(kernel[np.ix_(arms, arms)] + 0.1 * np.eye(6))
    np.testing.assert_allclose(agent.belief.mean, weights @ outcomes, atol=1e-9)
    np.testing.assert_allclose(agent.belief.covariance, kernel - weights @ kernel[arms], atol=1e-9)
    decision, expected = agent.act(), assess_by_draws(agent.belief, 30_000)
    assert_near(decision.regret, expected["regret"], 0.02)
    assert_near(0.1 * decision.gain, expected["variance"], 0.1)

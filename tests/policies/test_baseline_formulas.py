"""The index policies and frequentist IDS, against literal forms of their formulas."""

import numpy as np
import pytest
from cases import BELIEFS, run_agent
from scipy import integrate, optimize, special, stats

import infodirected as ids
from infodirected.numerics.normal import compute_expectile


def solve_gittins_equation(distribution, discount):
    """Solve λ = E[θ] + γ·E[(λ − θ)⁺] by bisection and quadrature."""
    low, high = distribution.ppf(1e-15), distribution.isf(1e-15)

    def compute_residual(index):
        shortfall = integrate.quad(distribution.cdf, low, index, epsabs=1e-13)[0]
        return distribution.mean() + discount * shortfall - index

    return optimize.brentq(compute_residual, low, high, xtol=1e-12)


def solve_kl_equation(mean, limit):
    def compute_residual(q):
        return special.rel_entr(mean, q) + special.rel_entr(1 - mean, 1 - q) - limit

    if compute_residual(1 - 1e-15) <= 0:
        return 1.0
    return optimize.brentq(compute_residual, mean, 1 - 1e-15, xtol=1e-15)


def assert_selects_maximum(decision, scores, count=1):
    expected = np.sort(scores)[-count]
    assert np.asarray(scores)[decision.probabilities > 0].min() >= expected - 1e-7
    assert decision.probabilities.sum() == pytest.approx(count)


class ExpectileProbe:
    """Records the belief's expectiles at each of `odds` in turn."""

    def __init__(self, odds, log):
        self.odds = odds
        self.record = log.append

    def choose(self, belief, turn, rng, probabilities):
        for odds in self.odds:
            belief.expectiles_into(odds, turn.offered, turn.desk.scores)
            self.record(turn.desk.scores.copy())
        probabilities[0] = 1


def test_beta_expectiles_solve_gittins_equation():
    a, b = np.array([[1, 0.5, 30, 2, 4000, 1], [1, 0.5, 1, 90, 6000, 1e4]])
    odds, log = [0.0, 100.0, 1.0, 1e5], []
    ids.Agent(ids.BetaBernoulli(a, b), ExpectileProbe(odds, log)).act()
    for value, actual in zip(odds, log, strict=True):
        discount = value / (1 + value)
        expected = [
            solve_gittins_equation(stats.beta(*ab), discount) for ab in zip(a, b, strict=True)
        ]
        np.testing.assert_allclose(actual, expected, atol=2e-7)


@pytest.mark.parametrize("odds", [0.0, 0.3, 100.0, 1e5])
def test_normal_expectile_solves_gittins_equation(odds):
    expected = solve_gittins_equation(stats.norm(), odds / (1 + odds))
    assert compute_expectile(odds) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("name", ["beta", "gaussian", "linear"])
def test_optimistic_gittins_selects_maximum_index(name):
    agent = ids.Agent(BELIEFS[name][0], ids.OptimisticGittins(offset=7), 0)
    rng = np.random.default_rng(0)
    for t in range(1, 9):
        belief = agent.belief
        if name == "beta":
            marginals = map(stats.beta, belief.a, belief.b, strict=True)
        elif name == "gaussian":
            marginals = map(stats.norm, belief.mean, belief.variance**0.5, strict=True)
        else:
            stds = np.linalg.norm(belief.actions @ belief.factor, axis=1)
            marginals = map(stats.norm, belief.actions @ belief.mean, stds, strict=True)
        decision = agent.act()
        assert_selects_maximum(
            decision, [solve_gittins_equation(m, 1 - 1 / (7 + t)) for m in marginals]
        )
        agent.observe(decision.action, rng.integers(2))


@pytest.mark.parametrize(("weight", "slate_size"), [(0, 1), (3, 1), (0, 3)])
def test_kl_ucb_selects_maximum_index_on_bernoulli_arms(weight, slate_size):
    rng = np.random.default_rng(weight)
    rates = np.array([0, 0.02, 0.5, 0.55, 0.6, 0.97])
    agent = ids.Agent(ids.problems.bernoulli_arms(6), ids.KLUCB(weight), 0, slate_size=slate_size)
    pulls, totals = np.zeros((2, 6))
    for t in range(1, 150):
        budget = np.log(t) + weight * np.log(max(np.log(t), 1))
        indices = [
            solve_kl_equation(total / count, budget / count) if count else np.inf
            for count, total in zip(pulls, totals, strict=True)
        ]
        decision = agent.act()
        assert_selects_maximum(decision, indices, slate_size)
        outcome = 1.0 * (rng.random(np.shape(decision.action)) < rates[decision.action])
        agent.observe(decision.action, outcome)
        pulls[decision.action] += 1
        totals[decision.action] += outcome


def test_kl_ucb_uses_gaussian_divergence_on_gaussian_arms():
    noise, pulls, means = np.array([[1.0, 4.0, 0.25], [10, 10, 10], [1.0, 0.0, 0.5]])
    for shift, expected_action in (0.0, 0), (0.2, 1):
        agent = ids.Agent(ids.Gaussian(np.zeros(3), 1, noise), ids.KLUCB())
        outcomes = means + np.array([0, shift, 0])
        agent.observe([0, 1, 2], outcomes, repeat_count=pulls)
        indices = outcomes + np.sqrt(2 * noise * np.log(31) / pulls)
        assert agent.act().action == indices.argmax() == expected_action


def build_linear_case(name):
    """Return a belief, and its actions, prior covariance and noise variances as one regression."""
    rng = np.random.default_rng(1)
    noise = rng.uniform(0.1, 1, 6)
    if name == "gaussian":
        variance = rng.uniform(0.5, 2, 6)
        return ids.Gaussian(np.zeros(6), variance, noise), np.eye(6), np.diag(variance), noise
    covariance = np.array([[2, 0.5, 0], [0.5, 1, 0], [0, 0, 0.3]])
    if name == "linear":
        actions = rng.normal(size=(6, 3))
        return (
            ids.LinearGaussian(actions, np.zeros(3), covariance, noise),
            actions,
            covariance,
            noise,
        )
    belief = ids.DisjointLinear(6, np.zeros(3), covariance, noise)
    return belief, np.kron(np.eye(6), CONTEXT), np.kron(np.eye(6), covariance), noise


CONTEXT = np.array([1.0, -0.5, 2.0])


@pytest.mark.parametrize("forgetting_factor", [1, 1 - 1e-13])
@pytest.mark.parametrize("name", ["gaussian", "linear", "disjoint"])
@pytest.mark.parametrize(
    "policy",
    [
        ids.LinUCB(),
        ids.LinUCB(radius=1),
        ids.FrequentistIDS(failure_probability=0.2, norm_bound=0.5),
        ids.FrequentistIDS(target="parameter"),
    ],
    ids=repr,
)
def test_confidence_policy_matches_weighted_least_squares(policy, name, forgetting_factor):
    belief, actions, covariance, noise = build_linear_case(name)
    features = CONTEXT if name == "disjoint" else None
    agent = ids.Agent(belief, policy, 0, forgetting_factor=forgetting_factor)
    rng = np.random.default_rng(2)
    precision, response = np.linalg.inv(covariance), np.zeros(len(covariance))
    for action in range(30):
        action %= 6 if action < 12 else 3
        outcome = rng.normal()
        agent.observe(action, outcome, features)
        precision += np.outer(actions[action], actions[action]) / noise[action]
        response += actions[action] * outcome / noise[action]
        if not response.all():
            continue  # unobserved arms can tie
        means = actions @ np.linalg.solve(precision, response)
        variances = np.diag(actions @ np.linalg.solve(precision, actions.T))
        volume = np.linalg.det(precision @ covariance) ** 0.5
        radius = np.sqrt(2 * np.log(volume / policy.failure_probability)) + policy.norm_bound
        widths = (policy.radius or radius) * np.sqrt(variances)
        decision = agent.act(features=features)
        if isinstance(policy, ids.LinUCB):
            assert_selects_maximum(decision, means + widths)
            continue
        gain = np.log(1 + variances / noise)
        if policy.target == "action":
            best = actions[(means + widths).argmax()]
            later = [precision + np.outer(a, a) / n for a, n in zip(actions, noise, strict=True)]
            gain = np.log(
                best @ np.linalg.solve(precision, best) / (np.linalg.inv(later) @ best @ best)
            )
        regret = (means + widths).max() - (means - widths)
        np.testing.assert_allclose(decision.regret, regret, rtol=1e-8)
        np.testing.assert_allclose(decision.gain, gain, atol=1e-8)
        q = np.linspace(0, 1, 2001)[:, None, None]
        with np.errstate(divide="ignore"):
            ratios = (q * regret + (1 - q) * regret[:, None]) ** 2 / np.abs(
                q * gain + (1 - q) * gain[:, None]
            )
        attained = (decision.probabilities @ regret) ** 2 / (decision.probabilities @ gain)
        assert attained == pytest.approx(ratios.min(), rel=1e-5) == decision.ratio


def compute_reward_stds(belief):
    if isinstance(belief, ids.BetaBernoulli):
        return stats.beta(belief.a, belief.b).std()
    if isinstance(belief, ids.Gaussian):
        return belief.variance**0.5
    if isinstance(belief, ids.LinearGaussian):
        return np.linalg.norm(belief.actions @ belief.factor, axis=1)
    is_table = isinstance(belief, ids.Finite)
    means = belief.means if is_table else (belief.hypotheses @ belief.actions.T).toarray()
    return np.sqrt(belief.posterior @ (means - belief.posterior @ means) ** 2)


@pytest.mark.parametrize(
    "belief",
    [
        *(BELIEFS[name][0] for name in ("beta", "finite", "finite_linear")),
        build_linear_case("gaussian")[0],
        build_linear_case("linear")[0],
    ],
    ids=lambda belief: belief.name,
)
def test_ts_ucb_minimizes_regret_over_standard_deviation(belief):
    agent = ids.Agent(belief, ids.TSUCB(), 0)
    rng = np.random.default_rng(0)
    for _ in range(25):
        posterior = agent.belief
        decision = agent.act()
        assert_selects_maximum(
            decision, -posterior.assess().regret / compute_reward_stds(posterior)
        )
        agent.observe(decision.action, rng.integers(2))


def test_ts_ucb_candidate_search_matches_full_assessment():
    belief, contexts, _ = ids.problems.sparse_instance(12, 2, 0.3)
    general = ids.FiniteLinear(belief.posterior, belief.hypotheses, belief.actions, 1.0)
    results = [
        ids.simulate(prior, ids.TSUCB(), 150, 6, truth=7, contexts=contexts, record=record)
        for prior, record in [(general, False), (belief, False), (belief, True)]
    ]
    assert results[0].mean > 0
    for result in results[1:]:
        np.testing.assert_allclose(result.curves, results[0].curves)


def test_ts_ucb_on_logistic_belief_uses_standard_deviation_of_rate():
    # The rates are near ½ and near 1, where the gain's divisor p(1 − p) would change the order.
    mean, std = np.array([[3.0, 2.2], [0.3, 1.0]])
    rng = np.random.default_rng(0)
    actions = set()
    for shift in np.linspace(-2, 1, 13):
        belief = ids.LinearLogistic(np.eye(2), mean + np.array([0, shift]), np.diag(std**2))
        rates = special.expit(belief.mean + std * rng.standard_normal((100_000, 2)))
        ratios = (rates.max(axis=1, keepdims=True) - rates).mean(axis=0) / rates.std(axis=0)
        if ratios.max() > 1.3 * ratios.min():
            actions.add(action := ids.Agent(belief, ids.TSUCB()).act().action)
            assert action == ratios.argmin()
    assert actions == {0, 1}


@pytest.mark.parametrize(
    "policy",
    [
        ids.OptimisticGittins(3),
        ids.LinUCB(),
        ids.FrequentistIDS(),
        ids.TSUCB(),
        ids.Exp3G(40, "weak", -1, 2),
        ids.ExploreThenCommit(exploration_length=8, penalty=0.01),
    ],
    ids=repr,
)
def test_saved_agent_resumes_with_same_probabilities(policy, tmp_path):
    agent = ids.Agent(BELIEFS["linear"][0], policy, 0)
    run_agent(agent, range(20))
    agent.select_actions(3)
    agent.save(tmp_path / "agent.npz")
    loaded = ids.Agent.load(tmp_path / "agent.npz")
    assert repr(loaded) == repr(agent)
    assert run_agent(loaded, range(20)) == run_agent(agent, range(20))
    np.testing.assert_allclose(loaded.act().probabilities, agent.act().probabilities)


@pytest.mark.parametrize(
    ("policy_class", "argument", "value"),
    [
        (ids.OptimisticGittins, "offset", -1),
        (ids.KLUCB, "log_log_weight", np.nan),
        (ids.LinUCB, "radius", -1),
        (ids.LinUCB, "failure_probability", 1),
        (ids.FrequentistIDS, "norm_bound", "1"),
        (ids.FrequentistIDS, "target", "policy"),
        (ids.Exp3G, "tuning", "sqrt"),
        (ids.Exp3G, "min_reward", 1),
        (ids.Exp3G, "horizon", 0),
        (ids.ExploreThenCommit, "exploration_length", 2.5),
        (ids.ExploreThenCommit, "penalty", -1),
    ],
)
def test_invalid_argument_is_named(policy_class, argument, value):
    with pytest.raises(ValueError, match=argument):
        policy_class(**{argument: value})


class FixedNormalModel:
    noise_variance = np.array([1.0] * 19 + [100])

    def update(self, arm, outcome):
        pass

    def draw(self, rng, count):
        return rng.normal(-np.arange(20) / 100 - (np.arange(20) > 0), 1, (count, 20))

    def outcome(self, arm, mean, rng):
        return mean + rng.normal()


def test_ts_ucb_ignores_noise_variance_of_user_belief():
    assert ids.Agent(FixedNormalModel(), ids.TSUCB(), 0).act().action == 0


def test_exp3g_on_plain_belief_matches_built_in_belief():
    beliefs = FixedNormalModel(), ids.problems.gaussian_arms(20)
    plain, built_in = (ids.Agent(belief, ids.Exp3G(50), 0) for belief in beliefs)
    assert run_agent(plain, range(50)) == run_agent(built_in, range(50))


def test_frequentist_ids_shares_probability_among_tied_actions():
    decision = ids.Agent(ids.problems.gaussian_arms(3), ids.FrequentistIDS()).act()
    assert decision.probabilities == pytest.approx(1 / 3)

"""Literal implementations of the papers' algorithms, with misprints corrected.

They are slow, and share no code with the library.
"""

import itertools

import numpy as np
from scipy import optimize, special, stats


def compute_ratio(regret, gain, power=2, slack=0):
    excess = max(0, regret - slack)
    return 0 if excess == 0 else excess**power / gain if gain > 0 else np.inf


def minimize_ratio_over_pairs(regret, gain, power=2, slack=0):
    """Algorithm 1: return the minimum ratio, by a scalar search on each pair of actions."""
    minimum = np.inf
    for i, j in itertools.combinations_with_replacement(range(len(regret)), 2):

        def compute_mixture_ratio(q, i=i, j=j):
            mean_regret = q * regret[i] + (1 - q) * regret[j]
            return min(
                compute_ratio(mean_regret, q * gain[i] + (1 - q) * gain[j], power, slack), 1e100
            )

        interior_minimum = optimize.minimize_scalar(
            compute_mixture_ratio, bounds=(0, 1), options={"xatol": 1e-11}
        ).fun
        minimum = min(minimum, compute_mixture_ratio(0), compute_mixture_ratio(1), interior_minimum)
    return np.inf if minimum >= 1e100 else minimum


def minimize_ratio_over_policies(regrets, gains, weights, power=2, slack=0):
    """Return the minimum marginal ratio, treating each deterministic policy as one action."""
    policies = list(itertools.product(*(range(len(row)) for row in regrets)))

    def compute_policy_means(table):
        return [weights @ [table[c][a] for c, a in enumerate(policy)] for policy in policies]

    return minimize_ratio_over_pairs(
        compute_policy_means(regrets), compute_policy_means(gains), power, slack
    )


def build_quadrature(edges):
    nodes, weights = np.polynomial.legendre.leggauss(8)
    edges = np.unique(edges)
    half_widths = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half_widths * (nodes + 1)).ravel(), (half_widths * weights).ravel()


def _integrate_optimal_arm_moments(x, dx, pdf, cdf, partial_mean):
    """Algorithm 2: return α[i] = P(i is optimal) and M[i, j] = E[mean of j | i is optimal]."""
    arms = range(len(pdf))
    alpha = np.zeros(len(pdf))
    moment = np.zeros((len(pdf), len(pdf)))
    for i in arms:
        alpha[i] = dx @ (pdf[i] * np.delete(cdf, i, 0).prod(0))
        for j in arms:
            factor = x if i == j else partial_mean[j]
            moment[i, j] = dx @ (pdf[i] * factor * np.delete(cdf, [i, j], 0).prod(0))
    return alpha / alpha.sum(), moment / np.maximum(alpha, 1e-300)[:, None]


def _summarize_moments(alpha, conditional_means, mean):
    regret = alpha @ (np.diag(conditional_means)[:, None] - conditional_means)
    return {"p_best": alpha, "regret": regret, "variance": alpha @ (conditional_means - mean) ** 2}


def assess_beta_bernoulli(a, b):
    """Assess Beta(`a`, `b`) arms by quadrature over z = logit x, with panels for each arm."""
    a = np.array(a, float)[:, None]
    b = np.array(b, float)[:, None]
    central_edges = np.log(a / b) + np.sqrt(1 / (a + 1) + 1 / (b + 1)) * np.linspace(-16, 16, 65)
    z, dz = build_quadrature(np.append(central_edges, np.sinh(np.linspace(-7.2, 7.2, 241))))
    x = special.expit(z)
    y = special.expit(-z)
    pdf = np.exp(a * special.log_expit(z) + b * special.log_expit(-z) - special.betaln(a, b))

    def compute_cdf(a):
        return np.where(z < 0, special.betainc(a, b, x), special.betaincc(b, a, y))

    mean = (a / (a + b))[:, 0]
    alpha, conditional_means = _integrate_optimal_arm_moments(
        x, dz, pdf / (pdf @ dz)[:, None], compute_cdf(a), mean[:, None] * compute_cdf(a + 1)
    )
    conditional_means = conditional_means.clip(0, 1)
    shift = conditional_means - mean
    kl = special.xlog1py(conditional_means, shift / mean) + special.xlog1py(
        1 - conditional_means, -shift / (1 - mean)
    )
    return _summarize_moments(alpha, conditional_means, mean) | {
        "kl": alpha @ np.nan_to_num(kl, neginf=0)
    }


def assess_gaussian(mean, variance):
    mean = np.array(mean, float)[:, None]
    sd = np.sqrt(variance)[:, None]
    x, dx = build_quadrature(mean + sd * np.linspace(-12, 12, 49))
    pdf = stats.norm.pdf(x, mean, sd)
    cdf = stats.norm.cdf(x, mean, sd)
    return _summarize_moments(
        *_integrate_optimal_arm_moments(x, dx, pdf, cdf, mean * cdf - sd**2 * pdf), mean[:, 0]
    )


def assess_linear_draws(actions, thetas):
    """Algorithm 3, equation 9: g(a) = aᵀLa. An action optimal in no draw adds nothing to L."""
    rewards = thetas @ actions.T
    optimal_actions = rewards.argmax(1)
    mean = thetas.mean(0)
    alpha = np.bincount(optimal_actions, minlength=len(actions)) / len(thetas)
    matrix = np.zeros((len(mean), len(mean)))
    for i in np.flatnonzero(alpha):
        shift = thetas[optimal_actions == i].mean(0) - mean
        matrix += alpha[i] * np.outer(shift, shift)
    gain = np.einsum("ai,ij,aj->a", actions, matrix, actions)
    return {"p_best": alpha, "regret": rewards.max(1).mean() - actions @ mean, "variance": gain}


def compute_optimal_action_probabilities(means):
    """Return P(action is optimal), shape (hypotheses, actions). Ties are split equally."""
    is_best = means >= means.max(1, keepdims=True) - 1e-12
    return is_best / is_best.sum(1, keepdims=True)


def compute_optimal_policy_indicators(means, action_sets):
    """Return one-hot rows, shape (hypotheses, distinct optimal policies)."""
    table = np.hstack(
        [compute_optimal_action_probabilities(means[:, action_set]) for action_set in action_sets]
    )
    labels = np.unique(table, axis=0, return_inverse=True)[1]
    return np.eye(labels.max() + 1)[labels]


def compute_variance_gain(prior, means, target_probabilities):
    joint = prior[:, None] * target_probabilities
    joint = joint[:, joint.sum(0) > 0]
    alpha = joint.sum(0)
    return alpha @ (joint.T @ means / alpha[:, None] - prior @ means) ** 2


def compute_entropy_reduction(prior, likelihood, target_probabilities):
    """Return each action's expected reduction in the entropy of the target."""
    joint = np.einsum("h,hay,ht->ayt", prior, likelihood, target_probabilities)
    posterior_entropy = special.entr(joint).sum((1, 2)) - special.entr(joint.sum(2)).sum(1)
    return special.entr(prior @ target_probabilities).sum() - posterior_entropy


def compute_regret(prior, means):
    return prior @ (means.max(1, keepdims=True) - means)


def enumerate_spike_slab_posterior(features, outcomes, inclusion, slab_variance, noise_variance):
    """Return every support, its posterior probability, and θ's conditional mean and covariance."""
    feature_count = features.shape[1]
    supports = np.array(list(itertools.product([0, 1], repeat=feature_count)))
    log_weights = []
    means = []
    covariances = []
    for support in supports:
        prior = np.diag(slab_variance * support)
        marginal = features @ prior @ features.T + noise_variance * np.eye(len(features))
        kalman_gain = np.linalg.solve(marginal, features @ prior).T
        deviance = outcomes @ np.linalg.solve(marginal, outcomes) + np.linalg.slogdet(marginal)[1]
        log_weights.append(np.log(np.where(support, inclusion, 1 - inclusion)).sum() - deviance / 2)
        means.append(kalman_gain @ outcomes)
        covariances.append(prior - kalman_gain @ features @ prior)
    return supports, special.softmax(log_weights), means, covariances

"""The distribution of the argmax of correlated Gaussian scores, by quasi-Monte Carlo.

For standard normal z, candidate j has score loadings[:, j]·z − gapⱼ, and the greedy action has
score 0. For each of them, this module estimates αⱼ = P(j is the argmax) and the partial moment
E[z; j is the argmax], from a fixed set of points and their antithetic points.

Direct sampling misses a candidate whose probability is below 1 / (number of points), and IDS would
then stop exploring permanently. Conditional sampling has no such limit. It is used for all
candidates if they are few or improbable, and otherwise for the improbable ones of large variance.
"""

from infodirected.information.argmax_conditional import (
    SMALL_CANDIDATE_COUNT,
    compute_gain_weight,
    estimate_by_conditional_sampling,
)
from infodirected.information.argmax_direct import estimate_by_direct_sampling
from infodirected.information.argmax_workspace import ArgmaxWorkspace, ScoreBuffers, get_point_count
from infodirected.jit.decorators import jit_function, jit_inline, jit_kernel
from infodirected.numerics.sorting import sort_by_key

_MAX_CONDITIONAL_UNION_BOUND = 1.0  # on the sum of the candidates' exceedance probabilities
_MIN_EXPECTED_HIT_COUNT = 16  # direct sampling does not resolve a candidate with fewer exceedances
_WIDE_VARIANCE_RATIO = 16  # of a variance to the maximum of exceedance probability times variance
_MAX_WIDE_CANDIDATE_COUNT = 32  # bounds the cost of conditional sampling after direct sampling


@jit_kernel
def estimate_argmax(
    workspace: ArgmaxWorkspace, candidate_count: int, dimension_count: int, needs_float64: bool
) -> float:
    """Estimate the probability and partial moment of each candidate and of the greedy action.

    Args:
        workspace: Holds the inputs, and receives `p_best` and `partial_moment`.
        candidate_count: Number of candidates, which is also the greedy action's output index.
        dimension_count: Dimension of z.
        needs_float64: Whether single precision cannot distinguish some candidates' scores.

    Returns:
        The greedy action's expected regret, Σⱼ (loadings[:, j]·partial_moment[j] − αⱼ gapⱼ).
    """
    if needs_float64:
        _estimate_candidates(
            workspace, workspace.float64_scores, candidate_count, dimension_count, True
        )
    else:
        _estimate_candidates(
            workspace, workspace.float32_scores, candidate_count, dimension_count, False
        )

    # The probabilities sum to 1 and the partial moments to 0, which gives the greedy action's.
    regret = 0.0
    greedy_probability = 1.0
    for k in range(dimension_count):
        workspace.partial_moment[candidate_count, k] = 0.0
    for j in range(candidate_count):
        greedy_probability -= workspace.p_best[j]
        regret -= workspace.p_best[j] * workspace.standardized_gap[j] * workspace.std[j]
        for k in range(dimension_count):
            regret += workspace.loadings[k, j] * workspace.partial_moment[j, k]
            workspace.partial_moment[candidate_count, k] -= workspace.partial_moment[j, k]
    workspace.p_best[candidate_count] = max(greedy_probability, 0.0)
    return max(regret, 0.0)


@jit_inline
def _estimate_candidates(
    workspace: ArgmaxWorkspace,
    scores: ScoreBuffers,
    candidate_count: int,
    dimension_count: int,
    needs_float64: bool,
) -> None:
    """Write every candidate's outputs, comparing scores in the precision of `scores`."""
    union_bound = 0.0
    for j in range(candidate_count):
        union_bound += workspace.exceedance_probability[j]
    if union_bound > _MAX_CONDITIONAL_UNION_BOUND and candidate_count > SMALL_CANDIDATE_COUNT:
        estimate_by_direct_sampling(
            workspace, scores, candidate_count, dimension_count, needs_float64
        )
        conditional_count = _select_wide_candidates(workspace, candidate_count, dimension_count)
    else:
        conditional_count = candidate_count
        for j in range(candidate_count):
            workspace.conditional_candidates[j] = j
    if conditional_count:
        candidates = workspace.conditional_candidates[:conditional_count]
        estimate_by_conditional_sampling(
            workspace, scores, candidates, candidate_count, dimension_count
        )


@jit_function
def _select_wide_candidates(
    workspace: ArgmaxWorkspace, candidate_count: int, dimension_count: int
) -> int:
    """Write the improbable candidates of large variance to `conditional_candidates`.

    Direct sampling misses them, although they can dominate the gain.

    Returns:
        Their count.
    """
    probability = workspace.exceedance_probability
    min_probability = _MIN_EXPECTED_HIT_COUNT / (2 * get_point_count(dimension_count))
    min_variance = 0.0
    for j in range(candidate_count):
        weighted_variance = probability[j] * workspace.std[j] ** 2
        min_variance = max(min_variance, _WIDE_VARIANCE_RATIO * weighted_variance)
    wide_count = 0
    for j in range(candidate_count):
        if probability[j] < min_probability and workspace.std[j] ** 2 > min_variance:
            workspace.priority[j] = -compute_gain_weight(workspace, j)
            workspace.conditional_candidates[wide_count] = j
            wide_count += 1
    sort_by_key(workspace.priority, workspace.conditional_candidates[:wide_count])
    return min(wide_count, _MAX_WIDE_CANDIDATE_COUNT)

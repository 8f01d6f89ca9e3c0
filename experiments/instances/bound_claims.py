"""The verdicts of the `bounds` experiment on Russo and Van Roy's propositions.

A function that judges a statement in several ways returns its rows, then the parts of those rows.
"""

from typing import Any

import numpy as np
import pandas as pd

import infodirected as ids
from infodirected_experiments import verdicts
from infodirected_experiments.findings import Runs
from infodirected_experiments.instances import operation_count, posterior_families
from infodirected_experiments.instances.identities import IDENTITIES, ROUNDING_TOLERANCE
from infodirected_experiments.instances.posterior_families import FAMILIES
from infodirected_experiments.verdicts import PUBLISHED, Claim

_CASES_PER_IDENTITY = 200
_MIN_SEARCH_EVALUATIONS = 1000  # a shorter search ends after a few gradient steps
_RATIO_BOUND = "largest ratio ÷ bound ≤ 1"


def _combine_published(claim_id: str, expected: str, parts: list[Claim]) -> Claim:
    return verdicts.combine_claims(claim_id, expected, parts).with_kind(PUBLISHED)


def judge_identities(seed: int) -> tuple[list[Claim], list[Claim]]:
    """Judge the maximum discrepancy of each identity and control, over cases drawn from `seed`."""
    rng = np.random.default_rng(seed)
    claims = []
    parts = []
    for name, identity in IDENTITIES.items():
        cases = [identity.sample_discrepancies(rng) for _ in range(_CASES_PER_IDENTITY)]
        expected = f"discrepancy ≤ {identity.tolerance:g}"
        check, control = (
            verdicts.judge_exact(name, expected, maximum, maximum <= identity.tolerance)
            for maximum in np.max(cases, axis=0)
        )
        if name.startswith("prop1"):
            parts.append(check)
        else:
            # The algorithms test this library against the paper, not the paper.
            claims.append(check if name.startswith("algorithms") else check.with_kind(PUBLISHED))
        description = f"violated if {identity.control_description}"
        claims.append(verdicts.judge_control(f"{name}_control", description, control))
    return [*claims, _combine_published("prop1", "convex; two actions suffice", parts)], parts


def judge_algorithm_2_cost() -> list[Claim]:
    """Judge that Algorithm 2 takes K² operations for each grid point, and the control."""
    expected = "slopes 2 in K, 1 in the grid size, ± 0.1"
    checks = []
    for stores_joint_cdf in True, False:
        exponents = operation_count.fit_cost_exponents(stores_joint_cdf)
        holds = abs(exponents["K"] - 2) <= 0.1 and abs(exponents["grid_size"] - 1) <= 0.1
        measured = f"{exponents['K']:.3f} in K, {exponents['grid_size']:.3f} in the grid size"
        verdict = verdicts.HOLDS if holds else verdicts.FAILS
        checks.append(Claim("algorithm2_cost", expected, measured, verdict))
    description = "violated if the product of the CDFs is not stored"
    return [
        checks[0].with_kind(PUBLISHED),
        verdicts.judge_control("algorithm2_cost_control", description, checks[1]),
    ]


def _judge_ratio_bound(claim_id: str, relative_ratio: float) -> Claim:
    """Judge `claim_id`: `relative_ratio` (ratio ÷ bound) is at most 1. Controls use it too."""
    holds = relative_ratio <= 1 + ROUNDING_TOLERANCE
    return verdicts.judge_exact(claim_id, _RATIO_BOUND, relative_ratio, holds)


def judge_ratios(
    name: str, table: pd.DataFrame, evaluation_count: int
) -> tuple[list[Claim], list[Claim]]:
    """Judge the ratio bound of one family for each policy, its tightness and its control.

    Args:
        name: Key of `FAMILIES`.
        table: Maximum ratios in that family, with one row per size.
        evaluation_count: Number of evaluations in each search for a worst case.
    """
    family = FAMILIES[name]
    proposition = family.claim_id
    ratios = table[["ids", "ids_variance", "thompson", "searched", "known"]]
    relative_ratios = ratios.div(table.bound, axis=0).max(skipna=False)
    parts = [
        _judge_ratio_bound(f"{proposition}_{source}", relative_ratios[column])
        for source, column in {"known": "known", "search": "searched", "random": "ids"}.items()
    ]
    control_belief, size = family.build_control()
    control = posterior_families.compute_minimum_ratio(control_belief) / family.compute_bound(size)
    known_error = np.abs(table.known / table["size"].map(family.compute_worst_ratio) - 1).max()
    search_ratios = table.searched / table.known
    search_claim = Claim(
        f"{proposition}_tight",
        "at some size, search ÷ known ≥ 0.95",
        f"{search_ratios.max():.4g}; {search_ratios.min():.4g} at the worst size",
        verdicts.HOLDS if search_ratios.max() >= 0.95 else verdicts.FAILS,
    )
    policy_columns = {"thompson": "thompson"}
    if proposition in ("prop3", "prop4"):
        policy_columns["pinsker"] = "ids_variance"
    return [
        _combine_published(proposition, _RATIO_BOUND, parts),
        verdicts.judge_control(
            f"{proposition}_control",
            f"violated if {family.control_description}",
            _judge_ratio_bound(proposition, control).only_if(np.isfinite(control)),
        ),
        verdicts.judge_exact(
            f"{proposition}_known_case",
            "relative error from its closed form ≤ 0.01",
            known_error,
            known_error <= 0.01,
        ),
        search_claim.only_if(evaluation_count >= _MIN_SEARCH_EVALUATIONS),
        *(
            _judge_ratio_bound(f"{prefix}_{proposition}", relative_ratios[column]).with_kind(
                PUBLISHED
            )
            for prefix, column in policy_columns.items()
        ),
    ], parts


def judge_thompson_excess(table: pd.DataFrame) -> Claim:
    """Judge that Ψ* ≤ Ψ(Thompson) in every row of the ratio `table`."""
    excess = table.over_thompson.max(skipna=False)
    return verdicts.judge_exact(
        "thompson_above_ids", "Ψ* − Ψ(Thompson) ≤ 0", excess, excess <= ROUNDING_TOLERANCE
    ).with_kind(PUBLISHED)


def compute_regret_bounds(structure: str, trace: Any, t: int) -> tuple[float, float]:
    """Return √(λHt) for λ the ratio bound of `structure`, then the mean in `trace` up to `t`."""
    family = FAMILIES[structure]
    entropy = trace.entropy[0, 0]
    ratio_bound = family.compute_bound(family.sizes[1])
    mean_ratio = trace.ratio[:, :t].mean()
    return (
        ids.bounds.regret_bound(ratio_bound, entropy, t),
        ids.bounds.regret_bound(mean_ratio, entropy, t),
    )


def judge_regret_bound(claim_id: str, regret: Any, bound: float) -> Claim:
    """Judge `claim_id`: the mean of `regret`, shape (trials,), is at most `bound`."""
    return verdicts.between(claim_id, f"regret ≤ {bound:.3g}", verdicts.mean_of(regret), high=bound)


def judge_total_gain(claim_id: str, trace: Any) -> Claim:
    """Judge `claim_id`: in `trace`, the total gain plus the remaining entropy has mean H."""
    entropy = trace.entropy[0, 0]
    total = verdicts.mean_of(trace.gain[:, :-1].sum(axis=1) + trace.entropy[:, -1])
    return verdicts.judge_agreement(claim_id, total, entropy, 0, max_standard_error=0.1 * entropy)


def judge_regret_bounds(runs: Runs) -> tuple[list[Claim], list[Claim]]:
    """Judge the total gain, Proposition 2 and the corollaries, on each of the recorded `runs`."""
    claims = []
    gain_parts = []
    largest_ratio_parts = []
    mean_ratio_parts = []
    for run in runs:
        structure = run.setting["structure"]
        suffix = FAMILIES[structure].claim_id
        trace: Any = run.result.trace
        regret = run.result.regret
        horizon = run.labels["horizon"]
        corollary_bound, mean_ratio_bound = compute_regret_bounds(structure, trace, horizon)
        largest_bound = ids.bounds.regret_bound(trace.ratio.max(), trace.entropy[0, 0], horizon)
        corollary = judge_regret_bound(f"corollaries_{suffix}", regret, corollary_bound)
        claims.append(corollary.with_kind(PUBLISHED))
        gain_parts.append(judge_total_gain(f"fact1_total_gain_{suffix}", trace))
        largest_ratio_parts.append(judge_regret_bound(f"prop2_{suffix}", regret, largest_bound))
        mean_ratio_parts.append(
            judge_regret_bound(f"prop2_mean_ratio_{suffix}", regret, mean_ratio_bound)
        )
    claims += [
        _combine_published("fact1_total_gain", "total gain + remaining entropy = H", gain_parts),
        _combine_published("prop2", "regret ≤ √(λHT), λ the largest ratio", largest_ratio_parts),
        _combine_published("prop2_mean_ratio", "the same, λ the mean ratio", mean_ratio_parts),
    ]
    return claims, gain_parts + largest_ratio_parts + mean_ratio_parts


def judge_uniform_control(structure: str, prior: ids.Finite, horizon: int) -> Claim:
    """Judge that uniformly random actions on `prior` violate the corollary for `structure`.

    Their expected regret is exactly `horizon` times the mean regret under the prior.
    """
    family = FAMILIES[structure]
    regret, _, p_best = prior.assess()
    ratio_bound = family.compute_bound(family.sizes[1])
    bound = ids.bounds.regret_bound(ratio_bound, ids.bounds.entropy(p_best), horizon)
    claim_id = f"corollaries_{family.claim_id}_control"
    total = horizon * regret.mean()
    check = verdicts.judge_exact(claim_id, "", total, total <= bound)
    return verdicts.judge_control(claim_id, f"random actions have regret > {bound:.3g}", check)

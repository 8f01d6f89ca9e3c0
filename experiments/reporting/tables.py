"""The generated timing tables, and the data that the report quotes."""

from typing import Any

import pandas as pd

from infodirected_experiments import plots
from infodirected_experiments.findings import Findings
from infodirected_experiments.reporting import writers


def format_value(value: Any) -> str:
    """Format `value`: a float to three significant digits, NaN as "", anything else with `str`."""
    if not isinstance(value, float):
        return str(value)
    return "" if pd.isna(value) else f"{float(f'{value:.3g}'):,.10g}"


def _select_columns(table: pd.DataFrame, **headers: str) -> pd.DataFrame:
    """Return the columns named by the keys of `headers`, renamed to its values."""
    return table[list(headers)].rename(columns=headers)


def _build_baseline_table(timings: pd.DataFrame, thompson_timings: pd.DataFrame) -> pd.DataFrame:
    """Return each other policy's time relative to Thompson sampling."""
    agent_ratios = timings.agent_us / timings.problem.map(thompson_timings.agent_us)
    costs = timings.assign(simulate_ratio=timings.thompson_steps, agent_ratio=agent_ratios)
    return _build_ratio_table(costs[~costs.policy.isin(["ids", "thompson"])])


def _build_ratio_table(costs: pd.DataFrame) -> pd.DataFrame:
    """Return "`simulate_ratio` / `agent_ratio`" of `costs`, by problem and policy."""
    ratios = costs.simulate_ratio.map("{:.2g}".format) + costs.agent_ratio.map(" / {:.2g}".format)
    rows = costs.assign(ratios=ratios)
    table = rows.pivot_table("ratios", "problem", "policy", "first", "", sort=False)
    table = table.rename(columns=lambda policy: plots.get_style(policy)["label"])
    return table.reset_index(names="Problem")


def _build_round_cost_table(round_costs: pd.DataFrame) -> pd.DataFrame:
    """Return the time of each changing round relative to a fixed round, per context."""
    return _select_columns(
        round_costs.assign(
            policy=[plots.get_style(policy)["label"] for policy in round_costs.policy],
            change=round_costs.change.map("`{}`".format),
        ),
        problem="Problem",
        policy="Policy",
        change="Changes every round",
        context_count="Contexts per decision",
        simulate_ratio="`simulate`",
        agent_ratio="`Agent`",
    )


def _build_headline_table(comparison: pd.DataFrame) -> pd.DataFrame:
    """Return a row per problem: `Agent` against the peer's agent, and the time of `simulate`."""
    agent_rows = comparison[comparison.interface == "Agent"]
    simulate_us = comparison[comparison.interface == "simulate"].set_index("problem").our_us
    return _select_columns(
        agent_rows.assign(simulate_us=agent_rows.problem.map(simulate_us)),
        problem="Problem",
        our_us="`Agent`, µs",
        peer_us="bayesianbandits agent, µs",
        times_faster="Times faster",
        simulate_us="`simulate` (compiled loop), µs",
    )


def build_speed_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    """Return the timing tables of the README and docs/speed.md, by block name.

    Args:
        findings: Findings of the `speed` experiment.
    """
    comparison = findings.tables["peer_comparison"].copy()
    for column in "our_error", "peer_error":
        comparison[column] = comparison[column].map("{:.1e}".format)
    timings = findings.summary
    thompson_timings = timings[timings.policy == "thompson"].set_index("problem")
    ids_timings = timings[timings.policy == "ids"]
    return {
        "headline": _build_headline_table(comparison),
        "peer": _select_columns(
            comparison,
            problem="Problem",
            interface="Interface",
            our_us="infodirected, µs",
            peer_us="bayesianbandits, µs",
            times_faster="Times faster",
            our_error="infodirected error",
            peer_error="bayesianbandits error",
        ),
        "scaling": _select_columns(
            findings.details["scaling"], description="Quantity", measured="Measured"
        ),
        "round_costs": _build_round_cost_table(findings.tables["round_costs"]),
        "matrix": _select_columns(
            ids_timings.assign(thompson=thompson_timings.simulate_us.to_numpy()),
            problem="Problem",
            simulate_us="IDS, `simulate`",
            thompson="Thompson",
            thompson_steps="Ratio",
            agent_us="IDS, `Agent`",
            assess_us="`assess`",
            peak_mb="Memory, MB",
        ),
        "recent_baselines": _build_ratio_table(findings.tables["baseline_costs"]),
        "baselines": _build_baseline_table(timings, thompson_timings),
    }


def build_report_data(
    findings_by_experiment: dict[str, Findings], claims: pd.DataFrame, **tables: pd.DataFrame
) -> dict[str, Any]:
    """Return every table that the report quotes, as a list of records with string values.

    Args:
        findings_by_experiment: Findings by experiment name. Their tables get keys of the form
            "experiment/table".
        claims: Result of `scoreboard.collect_claims`.
        **tables: Additional tables to include.
    """
    for name, findings in findings_by_experiment.items():
        tables |= {f"{name}/{title}": table for title, table in findings.tables.items()}
        if findings.runs and name != "regimes":
            tables[f"{name}/regret"] = writers.build_regret_table(findings)
    exact_regret = findings_by_experiment["bounds"].details["exact_regret"].tail(1)
    tables |= {"claims": claims, "exact": exact_regret}
    return {name: table.map(format_value).to_dict("records") for name, table in tables.items()}

"""The assignment of claims to the papers' statements, and their totals by kind."""

import re
import warnings
from pathlib import Path

import pandas as pd

from infodirected.utils.validation import check_argument
from infodirected_experiments import verdicts
from infodirected_experiments.findings import Findings

_VERDICTS = [verdicts.HOLDS, verdicts.FAILS, verdicts.INCONCLUSIVE]
_OTHER_KINDS = [kind for kind in verdicts.KINDS if kind != verdicts.PUBLISHED]
# The claims of these experiments are about this library, so the papers' totals exclude them.
_LIBRARY_EXPERIMENTS = {"delayed_feedback", "speed"}


def read_statements(path: Path) -> pd.DataFrame:
    """Read the columns id, paper, statement, topic and control; a row may omit the last two.

    Raises:
        ValueError: If two rows of `path` have the same id.
    """
    # By default pandas reads the control "None" as missing.
    statements = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
    statements = statements.fillna({"topic": "Other", "control": "not recorded"})
    duplicates = statements.id[statements.id.duplicated()].tolist()
    check_argument(not duplicates, f"{path} has duplicate ids: {duplicates}")
    return statements


def collect_claims(
    findings_by_experiment: dict[str, Findings], statements: pd.DataFrame
) -> pd.DataFrame:
    """Concatenate the claims about the papers.

    Those of `_LIBRARY_EXPERIMENTS` are omitted. So are, with a warning, those of an experiment
    that has only supplementary claims and no statement, such as one that a user has added.

    Args:
        findings_by_experiment: Findings by experiment name.
        statements: Result of `read_statements`.

    Returns:
        `experiment`, the fields of `Claim`, and `statement`: the longest id in `statements` that
        is a prefix of the claim's id.

    Raises:
        ValueError: If any other claim matches no statement, or two claims have the same id.
    """
    id_pattern = "|".join(map(re.escape, sorted(statements.id, key=len, reverse=True)))
    tables = {}
    for name, findings in findings_by_experiment.items():
        if name in _LIBRARY_EXPERIMENTS or not findings.claims:
            continue
        table = findings.verdicts
        table["statement"] = table.claim.str.extract(f"^({id_pattern})", expand=False)
        unmatched = table.claim[table.statement.isna()].tolist()
        message = f"claims of {name} match no id in statements.csv: {unmatched}"
        if len(unmatched) == len(table) and set(table.kind) == {verdicts.SUPPLEMENTARY}:
            warnings.warn(f"{message}; the report omits them", stacklevel=2)
            continue
        check_argument(not unmatched, message)
        tables[name] = table
    claims = pd.concat(tables, names=["experiment"]).reset_index(level=0).reset_index(drop=True)
    duplicates = claims.claim[claims.claim.duplicated()].tolist()
    check_argument(not duplicates, f"claim ids must be unique; got duplicates of {duplicates}")
    return claims


def _count_verdicts(claims: pd.DataFrame) -> dict[str, int | str]:
    """Count the published `claims` by verdict, and each other kind as "holding of all"."""
    published = claims.verdict[claims.kind == verdicts.PUBLISHED]
    counts: dict[str, int | str] = {
        verdict: int((published == verdict).sum()) for verdict in _VERDICTS
    }
    for kind in _OTHER_KINDS:
        holds = claims.verdict[claims.kind == kind] == verdicts.HOLDS
        counts[kind] = f"{holds.sum()} of {len(holds)}" if len(holds) else ""
    return counts


def sum_by_statement(claims: pd.DataFrame, statements: pd.DataFrame) -> pd.DataFrame:
    """Count the claims of each statement.

    Args:
        claims: Result of `collect_claims`.
        statements: Result of `read_statements`.

    Returns:
        `statements`, with `control` renamed to `control_description`; a count of the published
        claims for each verdict; and a column for each other kind, such as "3 of 4" that hold.
    """
    counts = [_count_verdicts(claims[claims.statement == key]) for key in statements.id]
    return statements.rename(columns={"control": "control_description"}).join(pd.DataFrame(counts))


def sum_by_topic(claims: pd.DataFrame, statements: pd.DataFrame) -> pd.DataFrame:
    """Return `topic` and the counts of `sum_by_statement`, in order of first occurrence.

    Args:
        claims: Result of `collect_claims`.
        statements: Result of `read_statements`.
    """
    return pd.DataFrame(
        {"topic": topic, **_count_verdicts(claims[claims.statement.isin(group.id)])}
        for topic, group in statements.groupby("topic", sort=False)
    )


def build_readme_table(topic_counts: pd.DataFrame) -> pd.DataFrame:
    """Return `topic_counts`, from `sum_by_topic`, with the columns and headers of the README."""
    is_published = topic_counts[_VERDICTS].sum(axis=1) > 0
    return (
        topic_counts[is_published]
        .drop(columns=verdicts.SUPPLEMENTARY)
        .rename(
            columns={
                "topic": "Published statements",
                verdicts.ADJUSTED: "adjusted checks that hold",
                verdicts.CONTROL: "controls that break their check",
            }
        )
    )

"""The assignment of claims to statements, and their totals."""

import pytest

from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.reporting import scoreboard
from infodirected_experiments.verdicts import Claim

STATEMENTS = """id,paper,statement,topic,control
table,RV,A table,Tables,Greedy
table_linear,RV,A linear table,Linear,None
wins,ours,A row without the last two columns
"""


@pytest.fixture
def statements(tmp_path):
    path = tmp_path / "statements.csv"
    path.write_text(STATEMENTS)
    return scoreboard.read_statements(path)


def build_findings(*rows):
    return Findings(Runs(), [Claim(name, "", "", verdict, kind) for name, verdict, kind in rows])


def test_totals_separate_kinds_and_topics(statements):
    findings = build_findings(
        ("table_ids", "holds", "published"),
        ("table_moss", "holds", "adjusted"),
        ("table_ucb", "fails", "adjusted"),
        ("table_control", "holds", "control"),
        ("table_linear_ids", "fails", "published"),
        ("wins_k5", "holds", "supplementary"),
    )
    speed_findings = build_findings(("table_time", "holds", "published"))
    claims = scoreboard.collect_claims({"study": findings, "speed": speed_findings}, statements)
    assert scoreboard.sum_by_topic(claims, statements).to_numpy().tolist() == [
        ["Tables", 1, 0, 0, "1 of 2", "1 of 1", ""],
        ["Linear", 0, 1, 0, "", "", ""],
        ["Other", 0, 0, 0, "", "", "1 of 1"],
    ]
    counts = scoreboard.sum_by_statement(claims, statements)
    assert counts.control_description.tolist() == ["Greedy", "None", "not recorded"]
    assert counts.fails.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("tabel", "holds", "published")], "match no id.*tabel"),
        ([("table", "holds", "supplementary"), ("tabel", "fails", "supplementary")], "tabel"),
        ([("table", "holds", "published")] * 2, "unique.*table"),
    ],
)
def test_unmatched_or_duplicate_claim_raises(statements, rows, message):
    with pytest.raises(ValueError, match=message):
        scoreboard.collect_claims({"study": build_findings(*rows)}, statements)


def test_user_experiment_without_statements_is_omitted_with_a_warning(statements):
    findings_by_experiment = {
        "study": build_findings(("table", "holds", "published")),
        "many_arms": build_findings(("ids_wins_k5", "holds", "supplementary")),
    }
    with pytest.warns(UserWarning, match="many_arms.*ids_wins_k5"):
        claims = scoreboard.collect_claims(findings_by_experiment, statements)
    assert claims.claim.tolist() == ["table"]

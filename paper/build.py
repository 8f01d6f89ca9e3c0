"""Collect every experiment's findings, and write the report and the docs' generated tables."""

import json
import os
import shutil
from importlib.metadata import version
from pathlib import Path

import typst

from infodirected_experiments import config, gallery
from infodirected_experiments.backends.provenance import get_versions
from infodirected_experiments.reporting import leaderboard, markdown, scoreboard, tables

PROJECT_ROOT = Path(__file__).parents[1]
PAGES_WITH_GENERATED_BLOCKS = "README.md", "docs/baselines.md", "docs/speed.md"


def describe_machine() -> str:
    """Return a sentence that states the hardware and package versions of the timings."""
    versions = get_versions()
    return (
        f"Measured on {os.process_cpu_count()} cores ({versions['processor']}), with "
        f"Python {versions['python']}, Numba {versions['numba']} and "
        f"bayesianbandits {version('bayesianbandits')}."
    )


def main() -> None:
    """Update the generated Markdown blocks, and write the report with its data files."""
    output_root = Path(gallery.PREVIEW_DIRECTORY or PROJECT_ROOT)
    if gallery.PREVIEW_DIRECTORY:
        for page in (
            *PAGES_WITH_GENERATED_BLOCKS,
            *(f"paper/{path.name}" for path in PROJECT_ROOT.glob("paper/*.typ")),
            "paper/references.bib",
        ):
            (output_root / page).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT_ROOT / page, output_root / page)
    findings_by_experiment = {name: gallery.load(name).findings for name in config.NAMES}
    statements = scoreboard.read_statements(PROJECT_ROOT / "paper" / "statements.csv")
    claims = scoreboard.collect_claims(findings_by_experiment, statements)
    topic_counts = scoreboard.sum_by_topic(claims, statements)
    speed_tables = tables.build_speed_tables(findings_by_experiment["speed"])
    machine_description = describe_machine()
    leaderboard_rows = findings_by_experiment["leaderboard"].tables["leaderboard"]
    leaderboard_tables = {
        "ranking": leaderboard.build_ranking_table(leaderboard_rows),
        "comparisons": leaderboard.build_comparison_table(leaderboard_rows),
    }

    page_tables = (
        speed_tables
        | leaderboard_tables
        | {"scoreboard": scoreboard.build_readme_table(topic_counts)}
    )
    blocks = {name: markdown.format_table(table) for name, table in page_tables.items()}
    blocks["machine"] = machine_description
    for page in PAGES_WITH_GENERATED_BLOCKS:
        markdown.replace_generated_blocks(output_root / page, blocks)

    report_data = tables.build_report_data(
        findings_by_experiment,
        claims,
        scoreboard=scoreboard.sum_by_statement(claims, statements),
        topics=topic_counts,
        parts=findings_by_experiment["bounds"].details["parts"],
        peer=speed_tables["peer"],
        **leaderboard_tables,
    )
    report_data["machine"] = machine_description
    paper_directory = output_root / "paper"
    report_json = json.dumps(report_data, indent=0, ensure_ascii=False)
    (paper_directory / "results.json").write_text(report_json, "utf-8")
    claims.to_csv(paper_directory / "claims.csv", index=False)
    leaderboard_rows.to_csv(paper_directory / "leaderboard.csv", index=False, float_format="%.4g")
    typst.compile(
        paper_directory / "report.typ",
        paper_directory / "report.pdf",
        root=output_root,
        ignore_system_fonts=True,
    )


if __name__ == "__main__":
    main()

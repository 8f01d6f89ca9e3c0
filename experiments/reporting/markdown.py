"""Markdown tables, and the generated blocks of a Markdown page."""

import re
from pathlib import Path

import pandas as pd

from infodirected_experiments.reporting.tables import format_value

_GENERATED_BLOCK = re.compile(
    r"(?P<start><!-- (?P<name>\w+) -->\n).*?(?P<end><!-- /(?P=name) -->)", re.DOTALL
)


def format_table(table: pd.DataFrame) -> str:
    """Return `table` as a Markdown table, without its index."""
    rows = [table.columns, ["---"] * table.shape[1], *table.map(format_value).to_numpy()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def replace_generated_blocks(path: Path, blocks: dict[str, str]) -> None:
    """Replace the text between each pair of markers `<!-- name -->` and `<!-- /name -->`.

    Args:
        path: Markdown file to rewrite.
        blocks: Replacement text by block name.

    Raises:
        KeyError: If the file has a block whose name is not in `blocks`.
    """
    text = _GENERATED_BLOCK.sub(
        lambda match: f"{match['start']}{blocks[match['name']]}\n{match['end']}",
        path.read_text("utf-8"),
    )
    path.write_text(text, "utf-8")

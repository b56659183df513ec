"""Cells that a spreadsheet must not run."""


def as_text(cell: str) -> str:
    """On one line, and behind an apostrophe if it would be read as a formula."""
    cell = " ".join(cell.split())
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell

"""The figures of one run of the suite, as Markdown tables."""

from collections import defaultdict

from tabulate import tabulate

rows = defaultdict(list)  # by title


def record(title, row, floor=None, ceiling=None, judged="Ratio"):
    """Add a row, and fail if its column `judged` is past the limit."""
    if not (floor or ceiling):
        return rows[title].append(row)
    met = row[judged] >= floor if floor else row[judged] <= ceiling
    limit = f"≥ {floor}" if floor else f"≤ {ceiling}"
    rows[title].append(row | {"Limit": f"{limit} {'met' if met else 'MISSED'}"})
    assert met, f"{title}: {row} is not {limit}"
    return None


def check(name, value, detail, title="Whole sweeps", **limit):
    record(title, {"Check": name, "Value": value, "From": detail}, judged="Value", **limit)


def markdown():
    parts = []
    for title, table in rows.items():
        columns = [*dict.fromkeys(key for row in table for key in row)]
        cells = [[_text(row.get(key, "")) for key in columns] for row in table]
        parts += [f"### {title}", tabulate(cells, columns, "github", disable_numparse=True)]
    return "\n\n".join(parts)


def _text(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.{1 if value >= 3 else 2}f}"
    return str(value)

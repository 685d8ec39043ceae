"""What the plots agree on."""

# The level of every interval and band. Their labels say "95%".
LEVEL = 0.95
# Bars or intervals in one plot. The labels of many more would overlap on a figure of usual size.
MOST_ROWS = 20
# Curves in one plot. Many more cannot be told apart.
MOST_CURVES = 6


def first_of(title: str, shown: int, total: int) -> str:
    """Say in a title if only some of the items are shown."""
    return title if shown >= total else f"{title} (the first {shown} of {total:,})"

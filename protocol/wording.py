"""Small phrases that logs, summaries and tables share."""

from collections.abc import Sequence


def some(items: Sequence[object], most: int = 12) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def some_agents(agents: Sequence[object], most: int = 12) -> str:
    return f"agent{'s' * (len(agents) > 1)} {some(agents, most)}"

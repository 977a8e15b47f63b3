"""Paths as people type them."""

import os
from pathlib import Path


def from_home(path: str | os.PathLike[str]) -> Path:
    """With ~ as the home folder. Unlike Path.expanduser, it lets ~draft.csv be a file's name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111

"""Chooses the function family of a task."""

from protocol.brief import Task
from protocol.functions import Family


def build_family(task: Task, agents: range) -> Family:
    """The family through which these agents' rows of the adversary's arrays are evaluated."""
    if task.model is not None:
        return task.model
    raise NotImplementedError

"""Finds whether a plugin algorithm can read one of its settings, from the names in its code."""

from collections.abc import Iterator
from types import CodeType, FunctionType

from hushnet.protocol.plugins.interface import Algorithm

# Code that uses one of these can read any setting without naming it.
_READS_ALL = {"model_dump", "model_dump_json", "vars", "__dict__"}


def may_read(plugin: Algorithm, key: str, *, uncalled: str = "") -> bool:
    """Search the plugin's methods for the key, and then the methods and functions that they name.

    `uncalled` is a method that hushnet itself will not call in this scenario.
    """
    classes = [cls for cls in type(plugin).__mro__ if issubclass(cls, Algorithm)]
    defined = {name for cls in classes if cls is not Algorithm for name in vars(cls)}
    # Only the last override of a method runs, unless some code names the method.
    waiting = [
        next(vars(cls)[name] for cls in classes if name in vars(cls))
        for name in (defined | {"threshold"}) - {uncalled}
    ]
    seen: set[FunctionType] = set()
    while waiting:
        for function in set(_functions(waiting.pop())) - seen:
            seen.add(function)
            names = set(_names(function.__code__))
            if key in names or names & _READS_ALL:
                return True
            spaces = [function.__globals__, *map(vars, classes)]
            waiting += [space[name] for space in spaces for name in names if name in space]
    return False


def _functions(member: object) -> Iterator[FunctionType]:
    """The member itself, and what it wraps if it is a property or was decorated."""
    # Pydantic adds methods to each class, such as __hash__, that read every setting.
    if isinstance(member, FunctionType) and not str(member.__module__).startswith("pydantic"):
        yield member
    for inner in ("__wrapped__", "fget", "func"):
        if isinstance(wrapped := getattr(member, inner, None), FunctionType):
            yield from _functions(wrapped)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
        elif isinstance(constant, str):
            yield constant
        elif isinstance(constant, tuple):  # The names of a call's keyword arguments are a tuple.
            yield from map(str, constant)

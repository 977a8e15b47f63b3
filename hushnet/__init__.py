"""A testbed for event-triggered distributed bandit optimisation.

Names are imported when first used, so that `hushnet --help` and agent processes stay light.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hushnet.results import Run as Run
    from hushnet.results import load as load
    from hushnet.simulator import simulate as simulate
    from protocol.errors import HushnetError as HushnetError
    from protocol.errors import InputError as InputError
    from protocol.errors import RunError as RunError
    from protocol.scenario import Scenario as Scenario

_HOMES = {
    "HushnetError": "protocol.errors",
    "InputError": "protocol.errors",
    "Run": "hushnet.results",
    "RunError": "protocol.errors",
    "Scenario": "protocol.scenario",
    "load": "hushnet.results",
    "simulate": "hushnet.simulator",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hushnet' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__

"""A testbed for event-triggered distributed bandit optimisation.

Names are imported when first used, so that `hushnet --help` and agent processes stay light.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hushnet.comparators.regret import regret as regret
    from hushnet.embedded import Agent as Agent
    from hushnet.experiments.comparison import compare as compare
    from hushnet.experiments.reproduction import reproduce as reproduce
    from hushnet.experiments.sweeping import sweep as sweep
    from hushnet.exporting import export as export
    from hushnet.hosting import coordinate as coordinate
    from hushnet.hosting import run as run
    from hushnet.networkx_graphs import from_networkx as from_networkx
    from hushnet.replaying import replay as replay
    from hushnet.reporting import report as report
    from hushnet.results import Run as Run
    from hushnet.results import load as load
    from hushnet.resuming import resume as resume
    from hushnet.simulator import simulate as simulate
    from protocol.errors import HushnetError as HushnetError
    from protocol.errors import InputError as InputError
    from protocol.errors import RunError as RunError
    from protocol.plugin_files import load_plugin as load_plugin
    from protocol.plugins import Algorithm as Algorithm
    from protocol.plugins import Codec as Codec
    from protocol.plugins import Problem as Problem
    from protocol.plugins import Trigger as Trigger
    from protocol.scenario import Scenario as Scenario

_HOMES = {
    "Agent": "hushnet.embedded",
    "Algorithm": "protocol.plugins",
    "Codec": "protocol.plugins",
    "HushnetError": "protocol.errors",
    "InputError": "protocol.errors",
    "Problem": "protocol.plugins",
    "Run": "hushnet.results",
    "RunError": "protocol.errors",
    "Scenario": "protocol.scenario",
    "Trigger": "protocol.plugins",
    "compare": "hushnet.experiments.comparison",
    "coordinate": "hushnet.hosting",
    "export": "hushnet.exporting",
    "from_networkx": "hushnet.networkx_graphs",
    "load": "hushnet.results",
    "load_plugin": "protocol.plugin_files",
    "regret": "hushnet.comparators.regret",
    "replay": "hushnet.replaying",
    "report": "hushnet.reporting",
    "reproduce": "hushnet.experiments.reproduction",
    "resume": "hushnet.resuming",
    "run": "hushnet.hosting",
    "simulate": "hushnet.simulator",
    "sweep": "hushnet.experiments.sweeping",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hushnet' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__

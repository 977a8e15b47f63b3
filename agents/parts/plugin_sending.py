"""Runs a user's one-agent trigger or codec for each agent of a batch."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from hushnet.agents.parts.codecs import BatchCodec
from hushnet.agents.parts.triggers import BatchTrigger, TriggerInputs
from hushnet.agents.state import State
from hushnet.protocol.arrays import Array, pack, unpack
from hushnet.protocol.config.agent_config import AgentConfig
from hushnet.protocol.errors import InputError, RunError
from hushnet.protocol.plugins import interface as plugins
from hushnet.protocol.plugins.checking import checked, users_code
from hushnet.protocol.plugins.contexts import AgentState, RoundContext


class CodecError(ValueError):
    """A plugin codec failed on one row. `Batch` catches this and adds the agent and the round."""

    def __init__(self, row: int, cause: BaseException) -> None:
        self.row, self.cause = row, cause


class PluginTrigger(BatchTrigger):
    def __init__(self, plugin: plugins.Trigger, config: AgentConfig) -> None:
        self._plugin, self._config = plugin, config

    def start(self, agents: range, width: int) -> State:
        self._agents = agents
        memory = np.empty(len(agents), object)
        for row, agent in enumerate(agents):
            with users_code(agent, 1):
                self._plugin.start(me := AgentState(agent=agent))
                memory[row] = pack_state(me)
        return {"trigger_state": memory}

    def check(self, state: State, proposal: TriggerInputs) -> tuple[Array, State]:
        t, active, config = proposal.now.t, proposal.now.active, self._config
        fired, memory = np.zeros(len(self._agents), bool), state["trigger_state"].copy()
        for row, agent in enumerate(self._agents):
            if active is None or active[row]:
                me, value, last = (
                    unpack_state(memory[row]),
                    proposal.value[row],
                    state["broadcast"][row],
                )
                now = RoundContext(config.seed, "own trigger", config.population, agent, t + 1)
                with users_code(agent, t):
                    result = self._plugin.fire(me, now, value.copy(), last.copy())
                    fired[row] = checked(result, (), "the trigger's result")
                    memory[row] = pack_state(me)
        return fired, {"trigger_state": memory}


class PluginCodec(BatchCodec):
    def __init__(self, plugin: plugins.Codec) -> None:
        self._plugin = plugin
        self.random = "rng" in inspect.signature(plugin.encode).parameters

    def encode(self, values: Array, noise: Array | None = None) -> list[bytes]:
        payloads = []
        for row, value in enumerate(values):
            more = (
                {} if noise is None else {"rng": np.random.default_rng(int(noise[row, 0] * 2**53))}
            )
            try:
                payloads.append(memoryview(self._plugin.encode(value.copy(), **more)).tobytes())
            except InputError:
                raise
            except Exception as error:
                raise CodecError(row, error) from None
        return payloads

    def decode(self, payloads: Sequence[bytes], width: int) -> Array:
        values = np.empty((len(payloads), width))
        for row, payload in enumerate(payloads):
            try:
                values[row] = checked(
                    self._plugin.decode(payload, width), (width,), "a decoded value"
                )
            except InputError:
                raise
            except Exception as error:
                raise CodecError(row, error) from None
        return values


def pack_state(me: AgentState) -> bytes:
    """Encode a plugin's state as bytes.

    The simulator does this too, so that a restarted process gives the same results as the
    simulator.
    """
    try:
        return pack(vars(me))
    except (TypeError, OverflowError) as error:
        raise RunError(
            f"{error}. State may hold numbers, text, arrays, and lists, tuples and dicts of them"
        ) from None


def unpack_state(packed: bytes, **more: Any) -> AgentState:
    return AgentState(**unpack(packed), **more)

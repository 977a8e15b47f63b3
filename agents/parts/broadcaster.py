"""Event-triggered publishing, which every algorithm shares."""

from collections.abc import Sequence

import numpy as np

from hushnet.agents.parts.codecs import PerNeighbour, build_codec
from hushnet.agents.parts.plugin_sending import PluginCodec, PluginTrigger
from hushnet.agents.parts.triggers import TriggerInputs, build_trigger
from hushnet.agents.state import State
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.agent_config import AgentConfig
from hushnet.protocol.model.streams import KeyedDraws
from hushnet.protocol.plugins.interface import Codec, Trigger


class Broadcaster:
    """Runs the trigger and the codec, and keeps the last publication x̂ as `broadcast`.

    x̂ is the value after decoding, so the sender mixes the same numbers as its receivers.
    """

    def __init__(self, config: AgentConfig, agents: range) -> None:
        trigger = config.algorithm.trigger_for(config.trigger)
        codec = config.algorithm.codec_for(config.codec)
        self._trigger = (
            PluginTrigger(trigger, config)
            if isinstance(trigger, Trigger)
            else build_trigger(trigger)
        )
        self.codec = PluginCodec(codec) if isinstance(codec, Codec) else build_codec(codec)
        self._agents, self._longest_silence = agents, config.trigger.longest_silence
        # A built-in's default budget is a share of sending decisions, whatever else it sends.
        self._decision_width = config.spec.dimension if config.algorithm.is_built_in() else None
        self._draws = KeyedDraws(config.seed, "codec") if self.codec.random else None

    def start(self, value: Array, widths: Sequence[int]) -> State:
        """`widths` are the sizes of the arrays in one message."""
        self.codec = self.codec.for_arrays(widths)
        if (messages := value.shape[1] // sum(widths)) > 1:
            self.codec = PerNeighbour(self.codec, messages)
        decoded, size = self.codec.round_trip(value, self._noise(1, value))
        state = {
            **self._trigger.start(self._agents, self._decision_width or sum(widths)),
            "triggered": np.full(len(value), self._trigger.publishes_first),
            "broadcast": decoded,
            "payload_size": np.full(len(value), size),
        }
        if not self.codec.exact:
            state["unencoded"] = value
        if self._draws:
            state["encoded_in"] = np.ones(len(value), np.int64)
        if self._longest_silence is not None:
            state["silence"] = np.zeros(len(value), np.int64)
        return state

    def check(self, state: State, proposal: TriggerInputs) -> State:
        """Run the trigger check. Where it fires, the proposed value becomes x̂."""
        triggered, changes = self._trigger.check(state, proposal)
        if self._longest_silence is not None:
            triggered = triggered | (state["silence"] >= self._longest_silence)
            changes["silence"] = np.where(triggered, 0, state["silence"] + 1)
        changes["triggered"], t = triggered, proposal.now.t + 1
        if self._draws:
            changes["encoded_in"] = np.where(triggered, t, state["encoded_in"])
        if not self.codec.exact and not triggered.any():
            # In a small batch, most rounds have no trigger, and so nothing to encode.
            return changes | {key: state[key] for key in ("broadcast", "unencoded", "payload_size")}
        decoded, size = self.codec.round_trip(proposal.value, self._noise(t, proposal.value))
        rows = triggered[:, None]
        changes["broadcast"] = np.where(rows, decoded, state["broadcast"])
        if not self.codec.exact:
            changes["unencoded"] = np.where(rows, proposal.value, state["unencoded"])
        sizes = state["payload_size"]
        changes["payload_size"] = (
            sizes if isinstance(size, int) else np.where(triggered, size, sizes)
        )
        return changes

    def payloads(self, state: State) -> list[bytes]:
        """Each agent's last publication, encoded as bytes."""
        value = state["broadcast" if self.codec.exact else "unencoded"]
        return self.codec.encode(value, self._noise(state.get("encoded_in", 0), value))

    def _noise(self, rounds: Array | int, value: Array) -> Array | None:
        """A random codec's uniform numbers. They depend on the round, so a repeat is the same."""
        if self._draws is None:
            return None
        keys = np.arange(value.size).reshape(value.shape) + self._agents.start * value.shape[1]
        return self._draws.uniform(np.reshape(rounds, (-1, 1)), keys)

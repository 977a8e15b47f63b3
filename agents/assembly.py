"""Turns a brief into the parts that it names."""

from agents.algorithm import Algorithm
from agents.broadcaster import Broadcaster
from agents.codecs import build_codec
from agents.primal_dual import PrimalDual
from agents.triggers import build_trigger
from protocol.brief import Brief
from protocol.settings.algorithms import PrimalDualSettings


def build_broadcaster(brief: Brief, agents: range) -> Broadcaster:
    trigger, codec = build_trigger(brief.trigger), build_codec(brief.codec)
    return Broadcaster(trigger, codec, agents, brief.trigger.longest_silence)


def build_algorithm(brief: Brief, agents: range, broadcaster: Broadcaster) -> Algorithm:
    match brief.algorithm:
        case PrimalDualSettings() as settings:
            return PrimalDual(settings, brief, broadcaster)
    raise NotImplementedError(brief.algorithm.kind)

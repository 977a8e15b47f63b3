"""Turns a brief into the parts that it names."""

from agents.algorithm import Algorithm
from agents.broadcaster import Broadcaster
from agents.codecs import build_codec
from agents.primal_dual import PrimalDual
from agents.thrifty import Thrifty
from agents.triggers import build_trigger
from protocol.brief import Brief
from protocol.settings.algorithms import PrimalDualSettings, ThriftySettings


def build_broadcaster(brief: Brief, agents: range) -> Broadcaster:
    trigger = build_trigger(brief.algorithm.trigger_for(brief.trigger))
    codec = build_codec(brief.algorithm.codec_for(brief.codec))
    return Broadcaster(trigger, codec, agents, brief.trigger.longest_silence)


def build_algorithm(brief: Brief, agents: range, broadcaster: Broadcaster) -> Algorithm:
    match brief.algorithm:
        case PrimalDualSettings() as settings:
            return PrimalDual(settings, brief, broadcaster)
        case ThriftySettings() as settings:
            return Thrifty(settings, brief, broadcaster)
    raise NotImplementedError(brief.algorithm.kind)

"""Turns a brief into the parts that it names."""

from agents.algorithm import Algorithm
from agents.broadcaster import Broadcaster
from agents.codecs import build_codec
from agents.own_algorithm import OwnAlgorithm
from agents.own_sending import OwnCodec, OwnTrigger
from agents.primal_dual import PrimalDual
from agents.thrifty import Thrifty
from agents.triggers import build_trigger
from protocol import plugins
from protocol.brief import Brief
from protocol.settings.algorithms import PrimalDualSettings, ThriftySettings


def build_broadcaster(brief: Brief, agents: range) -> Broadcaster:
    when, how = brief.algorithm.trigger_for(brief.trigger), brief.algorithm.codec_for(brief.codec)
    trigger = OwnTrigger(when, brief) if isinstance(when, plugins.Trigger) else build_trigger(when)
    codec = OwnCodec(how) if isinstance(how, plugins.Codec) else build_codec(how)
    return Broadcaster(trigger, codec, agents, brief.trigger.longest_silence)


def build_algorithm(brief: Brief, agents: range, broadcaster: Broadcaster) -> Algorithm:
    match brief.algorithm:
        case PrimalDualSettings() as settings:
            return PrimalDual(settings, brief, broadcaster)
        case ThriftySettings() as settings:
            return Thrifty(settings, brief, agents, broadcaster)
        case plugins.Algorithm() as rule:
            return OwnAlgorithm(rule, brief, agents, broadcaster)
    raise NotImplementedError(brief.algorithm.kind)

"""The coordinator's and the agents' ends, joined through real bytes and no sockets."""

import random

import numpy as np

from agents.player import Player
from coordinator.service.ledger import Ledger
from coordinator.service.plans import misses, plans
from coordinator.service.roster import Roster
from coordinator.setting import Setting
from coordinator.world import World
from protocol import control
from protocol.publication import TOPIC_BYTES

SESSION = 7


def through_bytes(message):
    return control.decode(message.encode())


class Wired:
    def __init__(self, scenario, packing):
        self.world = World(Setting.of(scenario))
        self.roster = Roster(self.world.setting.topology, packing)
        self.ledger = Ledger(self.world, self.roster.seats)
        self.players = {seat: self._new_player(seat) for seat in self.roster.seats}
        self.world.admit(self.ledger.decisions())
        # The bytes of the frames that each agent really published in each round.
        self.frame_bytes = []

    def restart(self, seat):
        self.players[seat] = self._new_player(seat)
        seat.layout = None
        self.players[seat].restore(through_bytes(self.ledger.restore(seat)))

    def play(self, withhold=lambda sender, receiver: False, dying=()):
        """Some publications may be withheld, and some seats may die before they report."""
        world, seats, packing = self.world, self.roster.seats, self.roster.packing
        turn = world.open()
        sent = np.zeros(turn.graph.agents, int)
        order = list(plans(turn, world.published, SESSION, seats, packing))
        # So that some publications come before their receiver's plan.
        random.Random(turn.t).shuffle(order)
        for seat, plan in order:
            for frame in self.players[seat].begin(through_bytes(plan)):
                receiver = seats[int.from_bytes(frame[:TOPIC_BYTES], "big") // packing]
                sent[seat.agents.start] += len(frame) + (9 if len(frame) > 255 else 2)
                if not withhold(seat.number, receiver.number):
                    self.players[receiver].mailbox.add(frame)
        self.frame_bytes.append(sent)
        reports = {
            seat: through_bytes(player.finish(overdue=True))
            for seat, player in self.players.items()
            if seat.number not in dying
        }
        assert not self.ledger.accept(turn, reports)
        missed = misses(turn, seats, reports)
        world.deliver(turn, missed)
        world.commit(turn, self.ledger.decisions(turn.active))
        for number in dying:
            self.restart(seats[number])
        return turn, missed

    def _new_player(self, seat):
        brief = self.world.setting.brief().model_dump(mode="json")
        first, count = seat.agents.start, len(seat.agents)
        welcome = control.Welcome(session=SESSION, first=first, count=count, brief=brief)
        player = Player(through_bytes(welcome))
        assert self.ledger.enrol(seat, through_bytes(player.ready()))
        return player

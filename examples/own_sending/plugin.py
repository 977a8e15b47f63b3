"""A trigger that adds up small moves, and a codec that sends two bytes for each number."""

import numpy as np

import hushnet


class Accumulating(hushnet.Trigger, kind="accumulating"):
    limit: float = 2.0

    def start(self, me):
        me.total = 0.0

    def fire(self, me, now, value, last):
        me.total += np.linalg.norm(value - last)
        if me.total < self.limit:
            return False
        me.total = 0.0
        return True


class Half(hushnet.Codec, kind="float16"):
    def encode(self, value):
        return value.astype("<f2").tobytes()

    def decode(self, payload, size):
        return np.frombuffer(payload, "<f2")

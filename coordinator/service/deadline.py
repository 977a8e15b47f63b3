"""How long a round waits. It is handed the ticks, and reads no clock."""

from typing import Literal

from protocol.scenario import NetworkSettings

TICK = 0.1
# The deadline is this many times the recent rounds' length, between the floor and the ceiling.
_MARGIN = 8
_CEILING = 30.0
# The first round also warms every process up.
_FIRST_GUESS = 1.0
# A process that has said that it is busy is believed for this long.
_BUSY_SECONDS = 2.0


class Deadline:
    """Only ticks without progress count. So a busy machine, whose reports trickle in and whose
    timers fire late, stretches the deadline by itself.

    At the deadline, agents stop waiting for their neighbours. They get half as long again to
    report, so that one death does not take its waiting neighbours with it.
    """

    def __init__(self, settings: NetworkSettings) -> None:
        self._settings = settings
        self._recent = _FIRST_GUESS
        self.start()

    @property
    def seconds(self) -> float:
        return max(self._settings.deadline, min(_MARGIN * self._recent, _CEILING))

    def start(self) -> None:
        self.waited = self._quiet = 0.0
        self._urged = False
        self._busy: dict[int, float] = {}

    def progress(self) -> None:
        self._quiet = 0.0

    def busy(self, seat: int) -> None:
        self._busy[seat] = self.waited

    def learn(self, seconds: float) -> None:
        """A round in which nothing failed took this long."""
        self._recent = max(seconds, 0.8 * self._recent)

    def tick(self) -> Literal["wait", "proceed", "give up"]:
        self.waited += TICK
        self._quiet += TICK
        if self._urged:
            return "give up" if self._quiet > max(self.seconds / 2, 1.0) else "wait"
        if self._quiet <= self.seconds:
            return "wait"
        self._urged, self._quiet = True, 0.0
        return "proceed"

    def excuses(self, seat: int) -> bool:
        """A slow agent is not a dead one, for as long as the user's patience lasts."""
        recently = self.waited - self._busy.get(seat, -_BUSY_SECONDS) < _BUSY_SECONDS
        return recently and self.waited < self._settings.patience

"""Runs searches on some seeds, and measures what they find on others."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Self

from hushnet.experiments.execution.runner import TrialRunner
from hushnet.experiments.execution.trial import Trial
from hushnet.experiments.sample import Sample, sample
from hushnet.experiments.search import FIRST_STEP, STEP, Search, Tried
from hushnet.experiments.space import Changes, Setting, Space
from hushnet.experiments.target import Target
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.errors import InputError, RunError
from hushnet.results.text import printable

log = logging.getLogger("hushnet")


@dataclass
class Tuner:
    runner: TrialRunner
    scenario: Scenario
    seeds: Sequence[int]
    # These differ from `seeds`, so that tuning cannot pick a setting that is only lucky on them.
    tuning_seeds: Sequence[int]

    @classmethod
    def of(
        cls, runner: TrialRunner, scenario: Scenario, seeds: Sequence[int], tuning_seeds: int
    ) -> Self:
        unused = (seed for seed in count(1000) if seed not in seeds)
        return cls(runner, scenario, seeds, list(islice(unused, tuning_seeds)))

    def tune(
        self, spaces: Mapping[str, Space], target: Target, settings: int
    ) -> dict[str, list[Tried]]:
        """Try this many settings of each space. The searches step together, to fill the workers."""
        searches = {name: Search(space, self._allows) for name, space in spaces.items()}
        first, later = min(settings, FIRST_STEP), range(FIRST_STEP, settings, STEP)
        unit = f"tuning, step {{}} of {1 + len(later)}: trial".format
        self._step({one: one.first(first) for one in searches.values()}, unit(1))
        for name, search in searches.items():
            self._check_first_step(name, search)
        for step, done in enumerate(later, 2):
            size = min(STEP, settings - done)
            self._step({one: one.next(size, target) for one in searches.values()}, unit(step))
        return {name: search.tried for name, search in searches.items()}

    def lowest_loss(self, *spaces: Space) -> Tried:
        """Try every setting of some small spaces."""
        searches = [Search(space, self._allows) for space in spaces]
        self._step({one: one.first(FIRST_STEP) for one in searches}, "tuning trial")
        tried = [one for search in searches for one in search.tried]
        if finished := [one for one in tried if one.sample.finished]:
            return min(finished, key=lambda one: one.sample.mean("average_loss"))
        raise RunError(f"the reference failed with every setting: {tried[0].sample.failure()}")

    def measure(self, changes: Sequence[Changes], *, strict: bool = True) -> list[Sample]:
        return sample(self.runner, self._trials(changes), self.seeds, strict=strict)

    def refusal(self, changes: Changes) -> str | None:
        """Why the scenario cannot have these values, if it cannot."""
        try:
            self.scenario.with_settings(changes)
        except InputError as error:
            return str(error)
        return None

    def _allows(self, setting: Setting) -> bool:
        return self.refusal(setting.changes) is None

    def _step(self, proposals: Mapping[Search, Sequence[Setting]], unit: str) -> None:
        """A failed trial is not an error here, since a step size may diverge."""
        pairs = [(search, one) for search, settings in proposals.items() for one in settings]
        trials = self._trials([one.changes for _, one in pairs])
        samples = sample(self.runner, trials, self.tuning_seeds, unit, strict=False)
        for (search, setting), one in zip(pairs, samples, strict=True):
            search.tried.append(Tried(setting, one))

    def _check_first_step(self, name: str, search: Search) -> None:
        """Tell the user of a mistake now, before the long part of the work."""
        samples = [one.sample for one in search.tried]
        if all(outcome.bad_input for one in samples for outcome in one.outcomes):
            raise InputError(f"{name}: {samples[0].failure()}")
        if not any(one.finished for one in samples):
            log.warning(
                "%s", printable(f"{name} has failed in every trial so far: {samples[0].failure()}")
            )

    def _trials(self, changes: Sequence[Changes]) -> list[Trial]:
        return [Trial.of(self.scenario.with_settings(change)) for change in changes]

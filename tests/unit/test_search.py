import math

import numpy as np
import pytest

from hushnet import Range
from hushnet.experiments.execution.trial import Outcome
from hushnet.experiments.sample import Sample
from hushnet.experiments.search import FIRST_STEP, STEP, Search, Tried, landmarks
from hushnet.experiments.space import Space, WholeRange
from hushnet.experiments.standings import Standing, verdict
from hushnet.experiments.surrogate import Surrogate
from hushnet.experiments.target import Target

TARGET = Target({"average_loss": 10, "average_violation": 5})
SPACE = Space(
    {"codec": {}},
    {"step": Range(1e-4, 10), "share": Range(1e-3, 1), "penalty": Range(1e-2, 100)},
    {"float64": {}, "quantised": {"codec.bits": WholeRange(2, 16)}},
)


def measured(sent, loss, violation=1):
    figures = {"bytes": sent, "average_loss": loss, "average_violation": violation}
    return Sample([Outcome(figures)] * 2)


def made_up(values):
    """The target takes 1,000 bytes: with step 0.01, penalty 1, 5 bits, and share 1/22.25."""
    if values["step"] > 1:
        return Sample([Outcome(error="it diverged")])
    bits = values.get("codec.bits", 64)
    loss = (
        9
        + 0.5 * math.log10(values["step"] / 0.01) ** 2
        + 0.03 / values["share"]
        + 4.0 ** (3 - bits)
    )
    sent = 1000 * values["share"] * (16 + 1.25 * bits)
    return measured(sent, loss + 0.2 * values["penalty"], 5 / values["penalty"])


def searched(settings):
    search = Search(SPACE, lambda _: True)
    proposed = search.first(FIRST_STEP)
    while len(search.tried) < settings:
        search.tried += [Tried(one, made_up(one.values)) for one in proposed]
        proposed = search.next(STEP, TARGET)
    return search.tried


def fewest_bytes(samples):
    return min((one.mean("bytes") for one in samples if TARGET.reached_by(one)), default=math.inf)


def test_the_search_does_better_than_eight_times_as_many_even_samples():
    tried = searched(64)
    assert len({str(one.setting) for one in tried}) == 64
    even = Search(SPACE, lambda _: True).first(512)
    found = fewest_bytes(one.sample for one in tried)
    assert found < fewest_bytes(made_up(one.values) for one in even)
    shown = [made_up(one.values) for one in landmarks(tried, TARGET, 6)]
    assert len(shown) == 6
    assert fewest_bytes(shown) == found


def test_a_small_space_is_tried_whole_apart_from_what_is_refused():
    space = Space({}, {"every": WholeRange(1, 4), "decay": [0, 0.5]})
    search = Search(space, lambda setting: setting.values["every"] != 3)
    search.tried = [Tried(one, measured(1, 1)) for one in search.first(FIRST_STEP)]
    values = sorted(tuple(one.setting.values.values()) for one in search.tried)
    assert values == [(every, decay) for every in (1, 2, 4) for decay in (0, 0.5)]
    assert search.next(STEP, TARGET) == []


@pytest.mark.parametrize("scale", [Range(0.99, 0.9999), Range(-1, 1, log=False), Range(1e-9, 1e9)])
def test_rounded_values_stay_in_their_range_and_near_their_position(scale):
    space = Space({}, {"key": scale})
    for position in np.linspace(0, 1, 41):
        setting = space.at(np.array([position]))
        assert scale.low <= setting.values["key"] <= scale.high
        assert setting.point.item() == pytest.approx(position, abs=0.01)


def answer(own, **rivals):
    def standing(name, figures):
        return Standing(name, [], [Tried(None, measured(*figures))], name == "clock")

    others = [standing(*pair) for pair in rivals.items()]
    return " ".join(verdict(standing("mine", own), others, TARGET))


def test_a_win_over_a_rival_that_is_not_clearly_worse_is_qualified():
    def against(*losses):
        rival = Sample([measured(50, loss).outcomes[0] for loss in losses])
        standings = (
            Standing(name, [], [Tried(None, one)], False)
            for name, one in {"mine": measured(50, 9), "other": rival}.items()
        )
        return list(verdict(next(standings), list(standings), TARGET))[1:]

    assert against(10.9, 11.1, 11) == []
    assert against(9, 13, 11) == ["More seeds may show that other does as well."]


def test_the_verdict_follows_the_figures():
    assert answer((50, 9), other=(100, 9), clock=(200, 9)).startswith(
        "Yes: it needs 50 B, which is 50% of the next best, other."
    )
    assert answer((50, 9), other=(52, 10)).startswith("No: other does as well")
    assert answer((50, 9), other=(20, 9), clock=(52, 10)).startswith("No: sending by the clock")
    assert answer((50, 11), other=(90, 9)).startswith("No: mine does not reach the target")
    # A low loss does not make up for a high violation.
    assert answer((50, 9), clock=(5, 1, 6)).startswith("Yes")
    assert answer((50, 1, 6), clock=(500, 9)).startswith("No: mine does not reach")
    # A clock that only just misses, where the trigger only just reaches, is as good.
    assert answer((50, 9.99), clock=(50, 10.01)).startswith("No: sending by the clock")


def test_the_surrogate_predicts_a_smooth_function_and_knows_where_it_cannot():
    random = np.random.default_rng(0)
    known, unseen = random.random((2, 30, 5))
    model = Surrogate(known, np.sin(6 * known[:, 0]))
    mean, _ = model.predict(unseen)
    assert np.abs(mean - np.sin(6 * unseen[:, 0])).mean() < 0.1
    far = np.full((1, 5), 3.0)
    before = model.predict(far)[1]
    model.believe(far[0])
    assert model.predict(far)[1] < before / 10

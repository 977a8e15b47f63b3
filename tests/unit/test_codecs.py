"""What a codec puts on the wire, and what a receiver makes of it."""

import numpy as np
import pytest

import hushnet
from hushnet.agents.parts.codecs import Floats, Quantised, TopK
from hushnet.protocol.errors import InputError

LOSSY = [Floats(4), Quantised(2), Quantised(5), Quantised(8), Quantised(16), TopK(0.3)]


def vectors(width):
    """Rows of very different sizes, then zeros, a tiny negative, and a power of two."""
    rows = np.random.default_rng(0).normal(size=(9, width)) * np.logspace(-12, 12, 9)[:, None]
    edges = np.zeros((3, width))
    edges[1, 0], edges[1, -1], edges[2] = 1.0, -1e-9, -4.0
    return np.concatenate((rows, edges))


@pytest.mark.parametrize("width", [1, 3, 10, 133])
@pytest.mark.parametrize("codec", LOSSY)
def test_each_payload_decodes_alone_to_the_bits_that_its_sender_keeps(codec, width):
    values = vectors(width)
    kept, size = codec.round_trip(values)
    for value, row, payload in zip(values, kept, codec.encode(values), strict=True):
        assert len(payload) == size
        assert codec.encode(value[None]) == [payload]
        assert codec.decode([payload], width).tobytes() == row.tobytes()


@pytest.mark.parametrize("bits", range(2, 17))
def test_a_quantised_number_is_within_half_a_level(bits):
    values = vectors(10)
    decoded, size = Quantised(bits).round_trip(values)
    # The scale is the largest magnitude, rounded up by at most one part in 128.
    half_a_level = np.abs(values).max(axis=1, keepdims=True) * (1 + 2**-7) / (2**bits - 2)
    assert (np.abs(decoded - values) <= half_a_level).all()
    assert size == 2 + np.ceil(10 * bits / 8)


def test_the_quantised_format_is_a_bfloat16_and_then_levels_from_their_lowest_bit():
    # 2.99 rounds up to the scale 3.0 = 0x4040. The levels 3, −1 and 0 are stored as 6, 2 and 3.
    payload = bytes([0x40, 0x40, 0b011_010_11, 0b0_0000000])
    assert Quantised(3).encode(np.array([[2.99, -1.1, 0.2]])) == [payload]
    assert Quantised(3).decode([payload], 3).tolist() == [[3.0, -1.0, 0.0]]


@pytest.mark.parametrize(
    "payload",
    [b"", b"\x40\x40\x00", b"\x40\x40\x00\x00\x00", b"\xc0\x7f\x00\x00", b"\x40\x40\xff\x00"],
    ids=["empty", "short", "long", "NaN scale", "no such level"],
)
def test_a_malformed_payload_is_refused(payload):
    with pytest.raises(ValueError, match="payload"):
        Quantised(3).decode([payload], 3)


@pytest.mark.parametrize("unsendable", [np.nan, -np.nan, np.inf, 1e39])
def test_a_number_that_does_not_fit_is_not_passed_off_as_another(unsendable):
    with np.errstate(all="ignore"):
        decoded, _ = Quantised(8).round_trip(np.array([[unsendable, 1.0]]))
    assert not np.isfinite(decoded[0, 0])


@pytest.mark.parametrize(
    ("algorithm", "codec", "payload"),
    [
        ("primal-dual", {"kind": "float64"}, 80),
        ("primal-dual", {"kind": "float32"}, 40),
        ("primal-dual", {"kind": "quantised", "bits": 4}, 7),
        ("thrifty", {"kind": "float32"}, 40 + 40 + 4),
        ("thrifty", {"kind": "quantised", "bits": 4}, 7 + 7 + 3),
    ],
)
def test_either_algorithm_pays_for_the_encoded_bytes(algorithm, codec, payload):
    scenario = hushnet.Scenario(agents=10, rounds=20, algorithm={"kind": algorithm}, codec=codec)
    summary = hushnet.simulate(scenario).summary
    assert summary["bytes"] == (16 + payload) * summary["messages"] > 0


def test_eight_bits_cost_algorithm_1_little_even_when_messages_are_lost():
    def loss(codec):
        scenario = hushnet.Scenario(
            agents=30,
            rounds=300,
            algorithm={"alpha0": 0.1, "tau0": 0},
            graph={"kind": "grid", "weights": "metropolis"},
            faults=[{"kind": "loss", "probability": 0.2}],
            codec={"kind": codec},
        )
        return hushnet.simulate(scenario).summary["average_loss"]

    assert loss("quantised") == pytest.approx(loss("float64"), rel=0.02)


@pytest.mark.parametrize("bits", [1, 17, 2.5])
def test_bits_outside_the_range_are_refused(bits):
    with pytest.raises(InputError, match="bits"):
        hushnet.Scenario(codec={"kind": "quantised", "bits": bits})


def test_top_k_keeps_the_largest_numbers_and_refuses_an_index_beyond_the_vector():
    decoded, size = TopK(0.4).round_trip(np.array([[1.0, -4.0, 0.5, 3.0, -3.0]]))
    assert (decoded.tolist(), size) == ([[0.0, -4.0, 0.0, 3.0, 0.0]], 2 * (1 + 4))
    with pytest.raises(ValueError, match="beyond"):
        TopK(0.2).decode([bytes([5, 0, 0, 0, 0])], 5)


def test_stochastic_rounding_has_the_value_as_its_mean():
    values = np.tile([0.9, -0.31, 0.02, 0.0], (40_000, 1))
    noise = np.random.default_rng(0).random(values.shape)
    decoded, _ = Quantised(2, random=True).round_trip(values, noise)
    assert len(np.unique(decoded)) == 3
    assert np.allclose(decoded.mean(axis=0), values[0], 0, 0.01)

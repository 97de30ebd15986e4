"""Clocks, dropouts and resampling."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from flapbench.protocols.errors import InputError
from flapbench.protocols.sources.clocks.resample import SampledChannels, resample

from .rig import load, samples, text, values

CLEAN = values(350)
STEPS = np.arange(len(CLEAN))


def clock(start, form):
    return [
        form.format(int(t // 3600) % 24, int(t // 60) % 60, t % 60) for t in start + STEPS / 100
    ]


@pytest.mark.parametrize(
    ("times", "keys"),
    [
        (STEPS * 10, {"time_unit": "ms"}),
        (STEPS * 10**7 + 1_700_000_000 * 10**9, {"time_unit": "ns"}),
        (STEPS / 100 + np.random.default_rng(0).uniform(-0.002, 0.002, len(STEPS)), {}),
        (np.where(STEPS == 7, 6, STEPS) / 100, {}),
        ((STEPS + 70) // 100, {}),
        (clock(86_399, "{:02}:{:02}:{:05.2f}"), {}),
        (clock(3599, "{1:02}:{2:05.2f}"), {}),
        (clock(59, "01/02/2024 {:02}:{:02}:{:05.2f}"), {}),
        (clock(59, "2024-02-01T{:02}:{:02}:{:05.2f}+01:00"), {}),
        (
            [
                t.replace("13:", "1:", t.startswith("13"))
                for t in clock(46_799, "{}:{:02}:{:05.2f} PM")
            ],
            {},
        ),
    ],
    ids=[
        "ms",
        "epoch",
        "jitter",
        "repeated",
        "coarse",
        "midnight",
        "minutes",
        "dated",
        "iso",
        "twelve-hour",
    ],
)
def test_any_clock_gives_the_clean_samples(tmp_path, times, keys):
    data = load(tmp_path, text(CLEAN, times), rate_hz=100, **keys)
    assert_array_equal(samples(data), CLEAN)
    assert (data.items[0].cuts, data.notes) == ((), ())


@pytest.mark.parametrize("rate_hz", [None, 100])
def test_a_row_written_twice_counts_once(tmp_path, rate_hz):
    rows = np.sort(np.r_[STEPS, 5, 9, 9])
    assert_array_equal(
        samples(load(tmp_path, text(CLEAN[rows], rows / 100), rate_hz=rate_hz)), CLEAN
    )


@pytest.mark.parametrize(
    ("keys", "cuts"), [({}, (24,)), ({"max_gap": 15}, (10, 20)), ({"max_gap": 70}, ())]
)
def test_a_long_pause_is_a_dropout(tmp_path, keys, cuts):
    times = 10 * np.r_[0:10, 14:24, 29:200]
    data = load(tmp_path, text(values(len(times)), times), time_unit="ms", rate_hz=100, **keys)
    assert data.items[0].cuts == cuts


@pytest.mark.parametrize("time", ["t", None])
@pytest.mark.parametrize("row", ["0.1,,5", "0.1,#N/A,5", "0.1,nan,5", "0.1,7"])
def test_a_missing_value_cuts(tmp_path, time, row):
    lines = text(CLEAN).split("\n")
    lines[11] = row
    data = load(tmp_path, "\n".join(lines), time=time, rate_hz=100)
    assert_array_equal(samples(data), np.delete(CLEAN, 10, axis=0))
    assert data.items[0].cuts == (10,)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "recorded at .* Hz, and the data set at"),
        ({"rate_hz": 1e9}, "Is time_unit right"),
        ({"rate_hz": 100, "max_gap": 0.001}, "max_gap is 0.001 s, less than"),
    ],
)
def test_rates_that_cannot_be_meant(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, {"a.csv": text(CLEAN), "b.csv": text(CLEAN, STEPS / 50)}, **keys)


def test_a_coarse_clock_hides_no_dropout(tmp_path):
    rows = np.r_[0:130, 170:350]
    data = load(tmp_path, text(CLEAN[rows], rows // 100), rate_hz=100)
    assert len(data.items[0].cuts) == 1


def test_jitter_does_not_change_a_lowered_recording(tmp_path):
    jittered = STEPS / 100 + np.random.default_rng(0).uniform(-0.002, 0.002, len(STEPS))
    data = load(tmp_path, {"a.csv": text(CLEAN), "b.csv": text(CLEAN, jittered)}, rate_hz=25)
    assert len(data.items) == 1 and len(samples(data)) == 88


def resampled(times, signal, rate_hz, cuts=()):
    step = np.median(np.diff(times))
    return resample(SampledChannels("here", ["x"], signal[:, None], times, cuts, step), rate_hz)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(5, 400), st.floats(0, 0.3), st.integers(5, 195))
def test_no_sample_draws_on_the_future(rate_hz, jitter, changed):
    random = np.random.default_rng(0)
    times = (np.arange(200) + random.uniform(-jitter, jitter, 200)) / 100
    signal = random.normal(size=200)
    before = resampled(times, signal, rate_hz + 1)
    after = resampled(times, signal + 100 * (np.arange(200) >= changed), rate_hz + 1)
    earlier = before.times < times[changed] - 0.0053  # a stamp counts as its nearest tick
    assert_array_equal(after.samples[earlier], before.samples[earlier])


@pytest.mark.parametrize("rate_hz", [20, 33, 100, 250])
def test_no_dropout_is_bridged(rate_hz):
    times = np.r_[0:100, 150:250] / 100
    result = resampled(times, np.repeat([1e8, -3.0], 100), rate_hz, cuts=(100,))
    [first, second] = np.split(result.samples, result.cuts)
    assert set(first.flat) == {1e8} and set(second.flat) == {-3.0}
    assert result.times[result.cuts[0]] == 1.5


@pytest.mark.parametrize("recorded_hz", [120, 450, 1000])
def test_lowering_keeps_slow_tones_and_removes_fast_ones(recorded_hz):
    times = np.arange(10 * recorded_hz) / recorded_hz
    slow, fast = (resampled(times, np.sin(2 * np.pi * hz * times), 100) for hz in (5, 55))
    assert fast.samples[200:].std() < 0.01
    phase = 2 * np.pi * 5 * slow.times[200:]
    basis = np.stack([np.sin(phase), np.cos(phase)], axis=1)
    weights = np.linalg.lstsq(basis, slow.samples[200:])[0]
    assert np.linalg.norm(weights) == pytest.approx(1, abs=0.01)
    assert_allclose(slow.samples[200:], basis @ weights, atol=0.02)

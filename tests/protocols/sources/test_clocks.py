"""Separate clocks, bursts, lost frames and angles."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from flapbench.protocols.errors import InputError
from flapbench.protocols.sources import read_recording

from .rig import ids, load, samples, text, values

PAIR = ["{episode}_motion.csv", "{episode}_force.csv"]
RANDOM = np.random.default_rng(0)


def wave(times):
    return np.sin(2 * np.pi * 0.7 * times) + 0.5 * np.sin(2 * np.pi * 1.3 * times + 1)


def one(name, times, signal=wave, stamps=None):
    return text(signal(times)[:, None], times if stamps is None else stamps, f"t,{name}")


def paired(motion, force, **more):
    return {"a_motion.csv": one("x", motion), "a_force.csv": one("f", force, **more)}


def clock(rate_hz, seconds=4, start=0):
    return start + np.arange(round(rate_hz * seconds)) / rate_hz


def assert_aligned(data, tolerance=0.01):
    """Both channels hold one signal, whose slope reaches 0.085 a sample at 100 Hz."""
    assert_allclose(*samples(data)[20:].T, atol=tolerance)


@settings(derandomize=True, deadline=None, max_examples=25)
@example(
    rates=(162, 1032), jitter=0, burst=5, wraps=True, start=0.15, division="blanks", rate_hz=None
)
@given(
    rates=st.tuples(st.floats(60, 240), st.floats(60, 1200)),
    jitter=st.floats(0, 0.2),
    burst=st.sampled_from([1, 1, 2, 5, 8]),
    wraps=st.booleans(),
    start=st.floats(-0.3, 0.3),
    division=st.sampled_from(["files", "blanks", "columns"]),
    rate_hz=st.sampled_from([None, 50, 100]),
)
def test_a_known_signal_comes_back(
    tmp_path_factory, rates, jitter, burst, wraps, start, division, rate_hz
):
    """Both channels are within 5% of its amplitude, after one delay that they share."""
    random = np.random.default_rng(1)
    motion, force = clock(rates[0], 3, 10), clock(rates[1], 3, 10 + start)
    force = force[: len(force) // burst * burst]
    angle = 150 * wave(motion)
    angle = (angle + 180) % 360 - 180 if wraps else angle
    stamps = [
        t + jitter * random.uniform(-1, 1, len(t)) / hz
        for t, hz in zip((motion, force), rates, strict=True)
    ]
    if burst > 1:
        stamps[1] = (
            stamps[1][burst - 1 :: burst].repeat(burst) + np.arange(len(force)) % burst * 1e-6
        )
    frames = [
        pd.DataFrame({"t": stamps[0], "x": angle}),
        pd.DataFrame({"t": stamps[1], "f": wave(force)}),
    ]
    files, keys = {
        "files": lambda: ({"a_motion.csv": frames[0], "a_force.csv": frames[1]}, {"files": PAIR}),
        "blanks": lambda: ({"a.csv": pd.concat(frames).sort_values("t")}, {}),
        "columns": lambda: ({"a.csv": pd.concat(frames, axis=1)}, {}),
    }[division]()
    contents = {name: frame.to_csv(index=False) for name, frame in files.items()}
    folder = tmp_path_factory.mktemp("signal")
    data = load(folder, contents, rate_hz=rate_hz, **keys)
    found = read_recording(folder / next(iter(files)), data.info, data.info.channels)
    assert_array_equal(found.samples, samples(data))
    assert not found.cuts and np.ptp(found.times) > 2.5 - abs(start)
    assert not wraps or np.abs(found.samples[:, 0]).max() <= 180

    def error(delay):
        true = wave(found.times[20:] - delay)
        x, f = found.samples[20:].T
        return max(np.abs((x - 150 * true + 180) % 360 - 180).max() / 150, np.abs(f - true).max())

    assert min(map(error, np.arange(0, 0.06, 0.0005))) < 0.05 * 1.5


@pytest.mark.parametrize(
    ("slow", "fast", "rate_hz"),
    [(100, 500, 100), (120, 1000, None), (100, 100, 100), (50, 333, 100)],
)
def test_joined_channels_are_delayed_alike(tmp_path, slow, fast, rate_hz):
    data = load(
        tmp_path, paired(clock(slow), clock(fast, start=0.2047)), files=PAIR, rate_hz=rate_hz
    )
    assert ids(data) == ["a"] and data.info.rate_hz == (rate_hz or slow)
    assert len(samples(data)) == pytest.approx(3.79 * data.info.rate_hz, abs=2)
    assert_aligned(data, 0.03 if slow < data.info.rate_hz else 0.005)


def test_a_join_neither_aliases_nor_looks_ahead(tmp_path):
    def joined(signal):
        return samples(load(tmp_path, paired(clock(100), clock(1000), signal=signal), files=PAIR))

    for hz in (60, 190, 410):
        assert joined(lambda t, hz=hz: np.sin(2 * np.pi * hz * t))[100:, 1].std() < 0.002
    step = joined(lambda t: 1.0 * (t > 2.0005))[:, 1]
    assert not step[:201].any() and step[205] > 0.9


def test_files_on_one_grid_equal_one_table(tmp_path):
    clean, times = values(), clock(100, 0.4)
    files = {
        "a_motion.csv": text(clean[:, :1], times, "t,x"),
        "a_force.csv": text(clean[3:, 1:], times[3:] + RANDOM.uniform(-2e-4, 2e-4, 37), "t,f"),
    }
    assert_array_equal(samples(load(tmp_path, files, files=PAIR, rate_hz=100)), clean[3:])


def test_offsets_between_clocks(tmp_path):
    files = paired(clock(100), clock(500), stamps=clock(500, start=50))
    with pytest.raises(InputError, match=r"share no time.*offset_s"):
        load(tmp_path, files | {"lags.txt": "episode,lag\na,-50"}, files=PAIR)
    for offset in ("start", {"loads": -50}, {"x": 50}, {"f": "lag"}):
        assert_aligned(load(tmp_path, files=PAIR, offset_s=offset, tags="lags.txt"))


def test_a_dropout_in_one_file_cuts_both(tmp_path):
    data = load(tmp_path, paired(clock(100), np.delete(clock(500), range(501, 600))), files=PAIR)
    assert (data.items[0].cuts, len(samples(data))) == ((101,), 381)


def test_a_file_needs_its_partner(tmp_path):
    with pytest.raises(InputError, match=r"b_motion.csv: has no partner .*_force"):
        load(tmp_path, paired(clock(100), clock(500)) | {"b_motion.csv": "t,x"}, files=PAIR)


def test_inputs_alone_are_read_as_in_training(tmp_path):
    data = load(tmp_path, paired(clock(100), clock(500)), files=PAIR)
    for name, group in (("motion", "kinematics"), ("force", "loads")):
        (tmp_path / f"new{name}_{name}.csv").write_text((tmp_path / f"a_{name}.csv").read_text())
        alone = read_recording(
            tmp_path / f"new{name}_{name}.csv", data.info, getattr(data.info, group)
        )
        assert_allclose(alone.samples, getattr(data.items[0], group), atol=1e-6)
    found = read_recording(tmp_path / "a_motion.csv", data.info, data.info.loads)
    assert_array_equal(found.samples, data.items[0].loads)


def test_the_rows_do_not_depend_on_the_channels_asked_for(tmp_path):
    rows = np.c_[values()[:, 0], values()[::2, 1].repeat(2)]
    data = load(tmp_path, text(rows, np.arange(40) // 2 / 50))
    (tmp_path / "alone.txt").write_text(text(rows[:, 1:], np.arange(40) // 2 / 50, "t,f"))
    for name in ("a.csv", "alone.txt"):
        assert_array_equal(
            read_recording(tmp_path / name, data.info, data.info.loads).samples, rows[:, 1:]
        )


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (lambda s, f: {"t_x": s, "x": wave(s), "t_f": f, "f": wave(f)}, {"time": ["t_f", "t_x"]}),
        (lambda s, f: {"a": {"t": s, "x": wave(s)}, "b": {"t": f, "f": wave(f)}}, {}),
        (
            lambda s, f: {"t1": s, "x": wave(s), "t2": 1e3 * f, "f": wave(f)},
            {"time": ["t1", "t2"], "time_unit": ["s", "ms"]},
        ),
    ],
)
@pytest.mark.parametrize("fast", [clock(500), clock(100, start=0.034)])
def test_clocks_in_one_file_of_arrays(tmp_path, content, keys, fast):
    savemat(tmp_path / "a.mat", content(clock(100), fast))
    assert_aligned(load(tmp_path, files="*.mat", **keys))


def test_sections_without_clocks_cover_the_same_time(tmp_path):
    def section(title, top, name, times, parts):
        rows = (f"{i // parts + 1},{i % parts},0,{v}" for i, v in enumerate(wave(times)))
        return [
            title,
            f"{100 * parts}",
            f",,{top},",
            f"Frame,Sub Frame,other,{name}",
            ",,N,N",
            *rows,
            "",
        ]

    lines = [
        *section("Devices", "Plate", "f", clock(300), 3),
        *section("Joints", "Hip", "y", clock(100), 1),
    ]
    lines += section("Trajectories", "Wing:tip", "x", clock(100), 1)
    data = load(tmp_path, "\n".join(lines), time=None, rate_hz=100)
    assert len(samples(data)) == 400
    assert_aligned(data)


@pytest.mark.parametrize("between", ["", "\n", "\n[force]\n"])
def test_sections_with_a_clock_each(tmp_path, between):
    assert_aligned(load(tmp_path, one("x", clock(100)) + between + one("f", clock(500))))


def test_zones_and_dates_meet(tmp_path):
    def stamps(times, zone, form):
        return (
            (pd.Timestamp("2024-03-30 22:59:58Z") + pd.to_timedelta(times, "s"))
            .tz_convert(zone)
            .strftime(form)
        )

    slow, fast = clock(100), clock(200, start=2.5)
    files = {
        "a_motion.csv": one(
            "x", slow, stamps=stamps(slow, "Europe/Berlin", "%d.%m.%Y %H:%M:%S.%f%z")
        ),
        "a_force.csv": one("f", fast, stamps=fast + 1_711_839_598),
    }
    assert_aligned(load(tmp_path, files, files=PAIR))


@pytest.mark.parametrize(
    "form",
    [
        *("%a %b %d %H:%M:%S %Z %Y", "%Y-%m-%dT%H:%M:%S.%f%z", "%d-%b-%Y %H:%M:%S.%f %Z"),
        *("%Y%m%dT%H%M%S.%f%z", "%Y/%m/%d/%H:%M:%S.%f %z", "%m/%d/%y %I:%M:%S %p %Z"),
        *("%Y-%m-%d_%H-%M-%S.%f%z", "%H:%M:%S:%f %Z %d/%m/%Y", "%a %d %b %Y %H:%M:%S GMT%z (%Z)"),
    ],
)
def test_date_spellings_across_a_change_of_zone(tmp_path, form):
    times = pd.date_range("2024-10-27 00:59:58Z", periods=40, freq="100ms").tz_convert(
        "Europe/Berlin"
    )
    data = load(tmp_path, text(values(), times.strftime(form)))
    assert_array_equal(samples(data), values())
    assert (data.info.rate_hz, data.items[0].cuts) == (10, ())


@pytest.mark.parametrize("rate_hz", [None, 1000])
@pytest.mark.parametrize("within", [0, 2e-5])
@pytest.mark.parametrize("sizes", [[4], [2], [50], [3, 9, 5, 16, 1]])
def test_bursts_load_whole(tmp_path, rate_hz, within, sizes):
    sizes = np.resize(sizes, 60)
    arrivals = sizes.cumsum() / 1000 + RANDOM.uniform(0, 4e-4, len(sizes))
    rank = np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)
    clean = values(len(rank))
    data = load(
        tmp_path, text(clean, 1.7e9 + arrivals.repeat(sizes) + within * rank), rate_hz=rate_hz
    )
    assert_array_equal(samples(data), clean)
    assert data.items[0].cuts == () and data.info.rate_hz == pytest.approx(1000, rel=0.01)


def test_a_lost_burst_cuts_and_a_stall_does_not(tmp_path):
    rows = np.delete(np.arange(400), range(200, 204))
    arrivals = np.where((rows >= 80) & (rows < 100), 100, rows // 4 * 4 + 4) / 1000
    data = load(tmp_path, text(values(396), np.maximum.accumulate(arrivals) + rows * 1e-6))
    assert (len(samples(data)), data.items[0].cuts) == (396, (200,))


def test_blocks_with_real_pauses_are_no_bursts(tmp_path):
    times = (np.arange(8)[:, None] * 0.2 + clock(1000, 0.02)).ravel()
    data = load(tmp_path, text(np.c_[wave(times), wave(2 * times)], times))
    assert (data.info.rate_hz, len(data.items[0].cuts)) == (1000, 7)


@pytest.mark.parametrize("jitter", [0, 0.001])
@pytest.mark.parametrize("lost", [0.005, 0.3])
def test_lost_frames_keep_the_rate(tmp_path, jitter, lost):
    frames = np.flatnonzero(
        (np.random.default_rng(2).random(600) > lost) | (np.arange(600) % 3 == 2)
    )
    data = load(
        tmp_path,
        text(np.c_[frames, -frames], frames / 100 + RANDOM.uniform(-jitter, jitter, len(frames))),
    )
    assert data.info.rate_hz == pytest.approx(100, rel=1e-3)
    assert_array_equal(samples(data)[frames - frames[0], 0], frames)


@pytest.mark.parametrize(("rate_hz", "digits"), [(60, 2), (90, 2), (700, 3)])
def test_rounded_stamps_are_no_lost_frames(tmp_path, rate_hz, digits):
    times = clock(rate_hz, 2)
    clean = np.c_[wave(times), times]
    assert_array_equal(samples(load(tmp_path, text(clean, times.round(digits)))), clean)
    frames = np.delete(np.arange(200), np.s_[5::10])
    assert load(tmp_path, text(np.c_[frames, wave(frames / 100)], frames / 100)).info.rate_hz == 100


@pytest.mark.parametrize("steps", [RANDOM.exponential(0.003, 900), np.geomspace(1e-4, 0.01, 900)])
def test_a_variable_step_needs_a_rate(tmp_path, steps):
    times = steps.cumsum()
    with pytest.raises(InputError, match=r"unevenly spaced.*rate_hz"):
        load(tmp_path, text(np.c_[wave(times), times], times))
    data = load(tmp_path, rate_hz=50)
    assert data.items[0].cuts == ()
    assert_allclose(np.diff(samples(data)[10:, 1]), 0.02, atol=0.01)


def test_restarts_and_swapped_rows(tmp_path):
    order = np.r_[1, 0, 2:10, 12, 13, 10, 11, 14:40]
    data = load(tmp_path, text(values()[order], order % 20 / 100))
    assert ids(data) == ["a/1", "a/2"]
    assert_array_equal(np.vstack([samples(data), samples(data, 1)]), values())


@pytest.mark.parametrize(
    ("stamps", "name", "unit"),
    [
        (81e6 + 1e4 * np.arange(40), "t", "us"),
        (1.7e12 + 10 * np.arange(40), "t", "ms"),
        (10 * np.arange(40), "t (ms)", "ms"),
    ],
)
def test_stamps_in_another_unit_are_refused(tmp_path, stamps, name, unit):
    with pytest.raises(InputError, match=f"`time_unit: {unit}`, 100 Hz"):
        load(tmp_path, text(values(), stamps, f"{name},x,f"), time=name, time_unit="s")


@pytest.mark.parametrize(
    ("period", "low", "keys"),
    [(360, -180, {}), (2 * np.pi, 0, {}), (4096, 0, {"periods": {"x": 4096}})],
)
def test_lowering_follows_an_angle_through_its_wraps(tmp_path, period, low, keys):
    times = clock(200)
    true = period * (0.3 + 0.8 * times)
    content = text(np.c_[(true - low) % period + low, true], times)
    x, f = samples(load(tmp_path, content, rate_hz=50, **keys)).T
    assert_allclose(x, (f - low) % period + low, atol=1e-6)
    for rate_hz in (None, 50):
        assert_allclose(*samples(load(tmp_path, rate_hz=rate_hz, unwrap="x", **keys)).T)


@pytest.mark.parametrize("counts", [False, True])
def test_a_square_wave_is_no_angle(tmp_path, counts):
    square = 3 * np.sign(wave(clock(200))) + 0.01 * RANDOM.normal(size=800)
    square = np.clip(np.round(512 + 170 * square), 0, 1023) if counts else square
    x, f = samples(load(tmp_path, text(np.c_[square, 10 * square], clock(200)), rate_hz=50)).T
    assert_allclose(10 * x, f)


def test_lowering_ignores_a_quaternion_s_sign(tmp_path):
    half = 2 * clock(200)
    q = np.c_[np.cos(half), np.sin(half)[:, None] * [0.6, 0, 0.8]]
    files = {
        f"{i}.csv": text(np.c_[each, half], half / 2, "t,a,b,c,d,f")
        for i, each in enumerate([q, q * np.sign(q[:, :1])])
    }
    assert len(load(tmp_path, files, kinematics=[*"abcd"], rate_hz=50).items) == 1


def test_stamps_in_seconds_and_nanoseconds(tmp_path):
    def topic(name, times):
        return text(
            np.c_[np.round(times % 1 * 1e9), wave(times)],
            times // 1 + 1.7e9,
            f"s.sec,s.nanosec,{name}",
        )

    files = {
        "r_motion.csv": topic("x", 0.377 + clock(100)),
        "r_force.csv": topic("f", 0.61 + clock(500)),
    }
    for time in ("s.sec", ["s.sec", "s.nanosec"]):
        assert_allclose(*samples(load(tmp_path, files, files=PAIR, time=time))[30:].T, atol=2e-3)


def test_a_date_in_its_own_column_is_part_of_the_clock(tmp_path):
    stamps = [f"05/03/2024,14:00:{i / 10:04.1f}" for i in range(40)]
    data = load(tmp_path, text(values(), stamps, "Date,Time,x,f"), time=["Date", "Time"])
    assert data.info.rate_hz == 10
    assert_array_equal(samples(data), values())


def test_a_padded_column_follows_the_clock_of_its_length(tmp_path):
    slow, fast = pd.Series(clock(100)), pd.Series(clock(500))
    content = pd.DataFrame({"a": fast, "b": slow, "x": wave(slow), "f": wave(fast)}).to_csv(
        index=False
    )
    data = load(tmp_path, content, time=["a", "b"])
    assert len(samples(data)) == len(slow)
    assert_allclose(*samples(data)[30:].T, atol=2e-3)
    with pytest.raises(InputError, match="row 402: 1600 values of 'f' have no stamp in 'b'"):
        load(tmp_path, time="b")


@pytest.mark.parametrize(("bits", "unit", "step"), [(16, "ms", 10), (32, "us", 10_000)])
def test_a_counter_that_overflows_starts_no_new_run(tmp_path, bits, unit, step):
    data = load(tmp_path, text(values(), step * np.arange(-20, 20) % 2**bits), time_unit=unit)
    assert (ids(data), data.items[0].cuts, data.info.rate_hz) == (["a"], (), 100)
    assert_array_equal(samples(data), values())


def test_a_clock_that_is_set_back_is_not_sorted_but_a_late_packet_is(tmp_path):
    times = clock(100)
    with pytest.raises(InputError, match=r"row 202.*earlier than the time before"):
        load(tmp_path, text(values(400), times - 0.153 * (times >= 2)), rate_hz=100)
    order = np.r_[:200, 216:232, 200:216, 232:400]
    assert_array_equal(samples(load(tmp_path, text(values(400)[order], times[order]))), values(400))


@pytest.mark.parametrize("period", [256, 4096, 36_000])
def test_counts_wrap_at_their_own_period(tmp_path, period):
    true = np.round(period * (0.3 + 0.8 * clock(200)))
    content = text(np.c_[true % period, true], clock(200))
    x, f = samples(load(tmp_path, content, rate_hz=50)).T
    assert_allclose(x, f % period, atol=1e-6)
    assert_allclose(*samples(load(tmp_path, unwrap="x")).T)


def test_unwrapping_an_unknown_period_asks_for_it(tmp_path):
    true = 5 * clock(200)
    with pytest.raises(InputError, match=r"'x' jumps by about 1\.9.*`periods`"):
        load(tmp_path, text(np.c_[true % 2, true], clock(200)), unwrap="x")
    assert_allclose(*samples(load(tmp_path, unwrap="x", periods={"x": 2})).T)


def test_paired_clocks_in_different_units_need_them_stated(tmp_path):
    files = {
        "r_motion.csv": one("x", clock(100)),
        "r_force.csv": one("f", clock(1000), stamps=np.arange(4000)),
    }
    with pytest.raises(InputError, match=r"spans 3999 s.*time_unit"):
        load(tmp_path, files, files=PAIR)
    assert_allclose(*samples(load(tmp_path, files=PAIR, time_unit=["s", "ms"]))[30:].T, atol=2e-3)


@pytest.mark.parametrize(("name", "seconds"), [("Time (min)", 60), ("Time [h]", 3600)])
def test_a_heading_may_say_minutes_or_hours(tmp_path, name, seconds):
    content = text(values(), np.arange(40) / 2 / seconds, f"{name},x,f")
    assert load(tmp_path, content, time=name).info.rate_hz == 2

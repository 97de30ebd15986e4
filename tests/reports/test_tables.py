import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from flapbench.protocols.record import Results
from flapbench.reports import (
    Selection,
    latency_tables,
    main_tables,
    results_frame,
    select,
    to_text,
    write_tables,
)
from flapbench.reports.comparison import against_the_best
from flapbench.reports.table import mean_cells
from flapbench.reports.tables.accuracy import channel_tables
from flapbench.reports.tables.standings import standings_table

from .factory import DATA, LEVELS, latency_of, results_of, sweep, texts


def test_cells_hold_the_mean_and_the_sample_deviation():
    runs = sweep(["GRU"])
    values = [run.record.metrics.overall.mse for run in runs]
    cell = main_tables(results_of(runs))[0].rows[0][2]
    assert (cell.value, cell.spread) == pytest.approx((np.mean(values), np.std(values, ddof=1)))


def test_ranks_use_unrounded_values():
    cells = mean_cells([[0.07202], [0.07201], [0.07203], []], digits=3)
    assert [each.text for each in cells] == ["0.072"] * 3 + ["–"]
    assert [each.rank for each in cells] == ["second", "best", None, None]


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [(2e-4, None, "0.000200"), (2e-4, 3, "0.0002"), (2e-9, 3, "2.000e-09"), (0, None, "0.00")],
)
def test_tiny_errors_do_not_print_as_zero(value, digits, text):
    assert mean_cells([[value]], digits)[0].text == text


def test_the_note_says_what_the_table_rests_on():
    data = DATA.model_copy(update={"name": "my-kinematics"})
    (table,) = main_tables(results_of(sweep(["GRU", "DLinear"], data=data)))
    assert "simulated my-kinematics data" in table.title
    for part in ("quick: up to 600 steps at batch size 64", "seeds 1, 2, 3", "ended: GRU."):
        assert part in table.note


def test_only_models_that_cannot_be_told_from_the_best_are_marked():
    runs = sweep(["a", "b"], level=0.1) + sweep(["c"], level=0.9)
    (table,) = main_tables(results_of(runs))
    marks = {row[2].rank: row[1].mark for row in table.rows}
    assert marks == {"best": "", "second": "†", None: ""}


def test_picking_the_best_afterwards_counts_as_testing_every_pair():
    groups = select(results_of(sweep(list("abcd"), horizons=[1, 32])))
    comparisons = against_the_best(groups, "mse")
    assert (len(comparisons), comparisons[0].tests) == (2 * 3, 2 * 6)


def test_many_rivals_do_not_hide_a_large_gap():
    runs = sweep(list(LEVELS), horizons=(1, 16, 32), episodes=55)
    (table,) = main_tables(results_of(runs))
    marked = {row[1].text for row in table.rows if row[1].mark}
    assert marked and all(LEVELS[label] < 2 * min(LEVELS.values()) for label in marked)


def test_one_seed_shows_no_spread_and_no_test():
    text = to_text(main_tables(results_of(sweep(seeds=[1])))[0])
    assert "±" not in text and "†" not in text and "not tested" in " ".join(text.split())


def test_runs_without_a_result_are_shown_as_such():
    runs = sweep(["GRU", "TCN", "DLinear"])
    results = results_of(
        runs, sweep(["Mean"], seeds=[1]), failed=runs[3:6], damaged=runs[6:7], missing=runs[7:8]
    )
    rows = texts(main_tables(results)[0])
    assert [row[-1] for row in rows] == [
        "3 of 3", "0 of 3 (3 failed)", "1 of 3 (1 damaged, 1 missing)", "1 of 3",
    ]  # fmt: skip
    assert rows[1][2] == "–" and "±" not in rows[2][2]
    frame = results_frame(results)
    assert frame.status.value_counts().to_dict() == {"ok": 5, "failed": 4}
    assert frame.mse.isna().equals(frame.status == "failed")
    assert set(frame.cause) == {"", "the loss became NaN", "damaged: a checksum differs"}


def test_the_frame_has_each_run_once():
    runs = sweep(["BCS-GRU"], seeds=[1])
    frame = results_frame(results_of(runs, sweep(["BCS-GRU"], seeds=[1], study="ablation")))
    (row,) = frame.itertuples()
    record = runs[0].record
    assert (row.run, row.model, row.label, row.study) == (
        record.name,
        "bcs-gru",
        "BCS-GRU",
        "benchmark",
    )
    assert (row.mse, row.windows) == (record.metrics.overall.mse, record.metrics.windows)
    assert list(results_frame(Results({}))) == list(frame)


def test_channels_are_in_physical_units():
    runs = sweep(["GRU"], ["forward"], seeds=[1])
    tables = channel_tables(select(results_of(runs)), Selection(metrics=["mse"]))[:2]
    assert [title for each in tables for title in each.header[2:]][1:3] == [
        "Fy [N²]",
        "Mx [(N·mm)²]",
    ]
    values = [cell.value for each in tables for cell in each.rows[0][2:]]
    assert values == [each.mse for each in runs[0].record.metrics.per_channel_physical]


def test_standings():
    table = standings_table(select(results_of(sweep(["TCN", "GRU"], horizons=[1, 32]))), "mse")
    assert texts(table) == [["1", "GRU", "1.00", "–", "6"], ["2", "TCN", "2.00", "0", "–"]]


def test_latency_is_ranked_on_the_stock_path_among_steady_timings():
    runs = sweep(["GRU", "BCS-GRU", "TCN", "DLinear"])
    stock, fused = latency_tables(results_of(runs, latencies=[latency_of(runs, noisy=["GRU"])]))
    assert "stock" in stock.title and "fused" in fused.title and "simulated" in stock.title
    marks = [(row[1].mark, row[3].rank) for row in stock.rows]
    assert marks == [("‡", None), ("", "best"), ("", "second"), ("", None)]
    assert not any(cell.rank for row in fused.rows for cell in row)
    assert stock.rows[2][-1].value == main_tables(results_of(runs))[0].rows[2][2].value


def test_a_small_latency_ratio_keeps_its_digits():
    latency = latency_of(sweep(["TCN"], seeds=[1]))
    fast = latency.timings[0].model_copy(update={"ratio": 0.0017, "interval": (0.0016, 0.0019)})
    (table,) = latency_tables(
        Results({}, latencies=(latency.model_copy(update={"timings": [fast]}),))
    )
    assert texts(table)[0][6:8] == ["0.0017", "[0.0016, 0.0019]"]


def test_latency_stands_beside_accuracy_only_for_the_same_variant_and_sizes():
    runs = sweep(["TCN"])
    results = results_of(runs)
    for latency in (
        latency_of(sweep(["TCN"], width=8)),
        latency_of(runs).model_copy(update={"loads": 2}),
    ):
        assert latency_tables(replace(results, latencies=(latency,)))[0].header[-1] == "MiB"


def test_a_later_measurement_replaces_only_the_horizons_it_covers():
    first, second = (
        latency_of(sweep(["TCN"], horizons=each, seeds=[1])) for each in ([1, 32], [32])
    )
    tables = latency_tables(Results({}, latencies=(first, second)))
    assert [[row[0] for row in texts(each)] for each in tables] == [["1"], ["32"]]


def test_tables_of_an_earlier_setup_are_removed(tmp_path):
    old = sweep(tasks=["inverse", "forward"])
    write_tables(results_of(old), tmp_path)
    write_tables(results_of(old, sweep(steps=60)), tmp_path)
    names = {path.name for path in (tmp_path / "report").iterdir()}
    assert names == {"inverse.md", "inverse.tex", "inverse.csv"}
    assert len(pd.read_csv(tmp_path / "results.csv")) == 18


def test_tables_need_no_heavy_library():
    script = (
        "import sys, flapbench.reports;"
        "sys.exit(bool({'torch', 'matplotlib', 'scipy.stats'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_deterministic_model_shows_no_spread():
    assert [each.text for each in mean_cells([[0.1 + 0.2, 0.3, 0.3], [0.5, 0.7]])] == [
        "0.300",
        "0.600 ± 0.141",
    ]

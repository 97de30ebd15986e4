"""Several data sets in one folder, their leaderboard, and the published scores."""

import re
import subprocess

import numpy as np
import pytest
from scipy.stats import gmean

from flapbench.benchmark.cli import main
from flapbench.protocols.record import Channel
from flapbench.reports import Selection, leaderboard_tables, main_tables, select, write_tables

from .factory import DATA, make_run, results_of, save, sweep, texts, with_free_run
from .test_render import compiled, needs_latex


def rig(name, kind="recorded", **fields):
    return DATA.model_copy(update={"name": name, "fingerprint": name, "kind": kind} | fields)


def runs_on(data, horizons=(1,), **levels):
    options = {"horizons": horizons, "seeds": [1], "data": data, "noise": 0}
    return [run for name, level in levels.items() for run in sweep([name], level=level, **options)]


def board(results, index=0, **options):
    table = leaderboard_tables(results, Selection(**options))[index]
    return {
        e[0].text: {name: e[table.header.index(name)] for name in table.header} for e in table.rows
    }


def test_each_data_set_has_the_same_weight_and_simulated_data_stays_apart():
    results = results_of(
        runs_on(rig("a"), (1, 8, 16), GRU=0.1, Ridge=0.4, TCN=0.2),
        runs_on(rig("b"), GRU=0.9, Ridge=0.1, TCN=0.05),
        runs_on(DATA, GRU=0.001, Ridge=1),
    )
    found = board(results)
    assert list(found) == ["TCN", "GRU", "Ridge"]
    gru = found["GRU"]
    assert gru["Rel. error"].value == pytest.approx(gmean([0.25, 9]))
    assert (gru["95% CI"].value, gru["95% CI"].upper) == pytest.approx((0.25, 9))
    assert [gru[each].value for each in ("Win rate", "Rank", "Train [s]")] == pytest.approx(
        [0.5, 2, 3]
    )
    assert board(results, baseline="tcn")["GRU"]["Rel. error"].value == pytest.approx(3)
    assert board(results, 1)["GRU"]["Rel. error"].value == pytest.approx(0.001)
    assert leaderboard_tables(results)[1].title == "Leaderboard: simulated data"


def test_persistence_is_not_ranked_where_it_cannot_run():
    held = make_run("persistence", task="inverse+feedback", data=rig("a"))
    beside = make_run("GRU", task="inverse+feedback", data=rig("a"))
    assert set(board(results_of([held, beside], runs_on(rig("b"), GRU=0.8)))) == {"GRU"}


def test_a_failed_or_missing_run_ranks_last():
    first = runs_on(rig("a"), GRU=0.2, Ridge=0.4, mine=0.1)
    second = runs_on(rig("b"), GRU=0.8, Ridge=0.4)
    lucky, failed = (make_run("mine", horizon=1, seed=s, level=1e-3, data=rig("b")) for s in (1, 2))
    for results in (
        results_of(first, second),
        results_of(first, [*second, lucky, failed], failed=[failed]),
    ):
        mine = board(results)["mine"]
        assert (mine["Rank"].value, mine["Missing"].value) == (2, 1)
        assert mine["Rel. error"].value == pytest.approx(gmean([0.25, 2]))


@needs_latex
def test_each_data_set_keeps_its_report_and_no_labels_collide(tmp_path, capsys):
    first = runs_on(rig("tables"), GRU=0.1)
    second, third = runs_on(rig("Rig 2", "unverified"), GRU=0.2), runs_on(rig("rig-2"), GRU=0.3)
    assert main(["report", str(save(results_of(first), tmp_path))]) == 0
    report = tmp_path / "report"
    figure = (report / "figures" / "inverse-worst.png").read_bytes()
    write_tables(results_of(first, second, third), tmp_path)
    (moved,) = report.glob("tables-*")
    assert (moved / "figures" / "inverse-worst.png").read_bytes() == figure
    titles = {path.parent: path.read_text("utf-8") for path in report.rglob("inverse.md")}
    assert len(titles) == 4 and "rig-2 data" in titles[report] and "tables data" in titles[moved]
    assert "unverified Rig 2 data" in titles[next(report.glob("rig-2-*"))]

    save(results_of(second, third), tmp_path)
    assert main(["report", str(tmp_path), "--data", "rig-2"]) == 0
    assert (moved / "index.html").exists()
    page = (report / "index.html").read_text("utf-8")
    assert "Leaderboard: measured data" in page and f'href="{moved.name}/index.html"' in page
    body = "\\clearpage\n".join(path.read_text() for path in report.rglob("*.tex"))
    labels = re.findall(r"\\label\{(.*?)\}", body)
    assert len(set(labels)) == len(labels) and {"tab:inverse", "tab:rig-2-inverse"} < {*labels}
    compiled(tmp_path, body, "booktabs,graphicx")


def test_a_filter_needs_to_fit_only_one_data_set(tmp_path):
    results = results_of(runs_on(rig("a"), (8,), GRU=0.1), runs_on(rig("b"), TCN=0.1))
    write_tables(results, tmp_path, Selection(horizons=[8]))
    assert "a data" in (tmp_path / "report" / "inverse.md").read_text("utf-8")


@pytest.mark.parametrize("catalogue", ["silverbox", None])
def test_only_the_catalogues_benchmark_stands_beside_published_scores(catalogue):
    data = rig("silverbox", catalogue=catalogue, loads=(Channel(name="V2", unit="V"),))
    rmse = {"arrow": 0.002, "arrow-no-extrapolation": 0.003, "multisine": 0.001}
    runs = [
        with_free_run(make_run(label, "forward+future", 1, data=data), rmse, blown)
        for label, blown in [("GRU", ()), ("TCN", ["arrow"])]
    ]
    _, free, *published = main_tables(results_of(runs))
    assert free.rows[0][2].value == pytest.approx(np.sqrt(14e-6 / 3))
    assert texts(free)[1][2:] == ["–", "–", "–", "1 of 3"]
    if catalogue:
        lines = texts(published[0])
        assert [line[3:] for line in lines[:2]] == [
            ["1.00", "2.00", "3.00"],
            ["1.00", "blew up", "3.00"],
        ]
        assert lines[-1] == ["Published", "Best earlier result", "–", "0.36", "0.26", "0.32"]
        assert "arXiv:2405.10779" in published[0].caption
    else:
        assert not published


@needs_latex
def test_a_report_for_a_paper(tmp_path):
    context = (
        Channel(name="wind"),
        *(Channel(name=f"seal={v}", tag="seal", value=v) for v in "ab"),
    )
    data = DATA.model_copy(update={"context": context})
    runs = [
        with_free_run(make_run(label, "inverse+future+feedback", 1, data=data), {"0": 0.1}, blown)
        for label, blown in [("GRU", ()), ("TCN", ["0"])]
    ]
    results = results_of(runs)
    assert main_tables(results)[0].title.endswith(
        "(kinematics from past and future loads, past kinematics, wind, and seal)"
    )
    assert select(results, Selection(tasks=["Inverse+feedback+future"]))
    command = ["report", str(save(results, tmp_path))]
    assert main([*command, "--caption", "Mine & 5% [more]", "--label", "t:a", "--no-titles"]) == 0
    table = (tmp_path / "report" / "inverse-future-feedback.tex").read_text()
    _, text = compiled(tmp_path, table)
    assert "Table 1: Mine & 5% [more]\n" in text and "simulated" in text
    assert r"\label{t:a-inverse-future-feedback}" in table
    figure = tmp_path / "report" / "figures" / "inverse-future-feedback-free-run.pdf"
    words = subprocess.check_output(["pdftotext", figure, "-"], text=True)
    assert "TCN (blew up)" in words and "Simulated data" in words and "task" not in words

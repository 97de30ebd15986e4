import shutil
import subprocess
import warnings

import pytest
from playwright.sync_api import sync_playwright

from flapbench.benchmark.cli import main
from flapbench.protocols.record import Results
from flapbench.reports import main_tables, to_latex, write_report, write_tables
from flapbench.reports.figures import styles_for
from flapbench.reports.render import plain

from .factory import HOSTILE, LEVELS, hostile_results, latency_of, results_of, save, sweep
from .test_render import compiled, needs_latex

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FIGURES = ["episodes", "latency", "learning", "steps", "trajectories", "worst"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    out = tmp_path_factory.mktemp("hostile")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # a missing glyph, a collapsed layout
        write_report(hostile_results(), out)
    return out / "report"


@needs_latex
def test_every_table_compiles_and_every_figure_says_simulated(report, tmp_path):
    body = "\\clearpage\n".join(path.read_text() for path in report.rglob("*.tex"))
    log, _ = compiled(tmp_path, body, "booktabs,graphicx")
    assert "multiply" not in log
    for name in FIGURES:
        figure = report / "figures" / f"inverse-{name}.pdf"
        assert b"simulated" in subprocess.check_output(["pdftotext", figure, "-"])
        assert figure.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_every_table_file_says_simulated(report):
    tables = [path for path in report.rglob("*.*") if path.suffix in (".md", ".tex", ".csv")]
    assert len(tables) > 30
    assert all("simulated" in path.read_text("utf-8") for path in tables)


def test_the_page_works_offline_in_a_browser(report):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        context = browser.new_context(
            offline=True, permissions=["clipboard-read", "clipboard-write"]
        )
        page, events = context.new_page(), []
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", events.append)
        page.goto((report / "index.html").as_uri())
        assert page.locator("h2").first.text_content() == "Verdicts"
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 6
        assert page.evaluate("[window.hit, document.scripts.length]") == [None, 1]

        def column(number):
            return page.locator(f"#inverse td:nth-child({number})").all_text_contents()

        assert [each.rstrip("†") for each in column(2)] == [plain(name) for name in HOSTILE]
        for descending in (False, True):
            page.locator("#inverse th").nth(2).click()
            means = [float(each.split()[0]) for each in column(3)]
            assert means == sorted(means, reverse=descending)
        page.locator("#inverse .copy").click()
        page.get_by_text("Copied", exact=True).wait_for()
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied == to_latex(main_tables(hostile_results())[0])
        assert "bench run --models" in page.locator("#provenance pre").text_content()
        assert events == [page.url]


def test_a_report_is_removed_when_the_setup_changes_and_other_files_stay(report, tmp_path):
    folder = shutil.copytree(report, tmp_path / "report")
    (folder / "figures" / "mine.png").touch()
    write_tables(hostile_results(), tmp_path)
    assert (folder / "index.html").exists()
    write_tables(results_of(sweep(tasks=["forward"])), tmp_path)
    left = {path.name for path in folder.rglob("*") if path.is_file()}
    assert left == {"mine.png", "forward.md", "forward.tex", "forward.csv"}


def test_no_two_models_look_alike():
    looks = list(styles_for(LEVELS).values())
    for other in ("linestyle", "marker"):
        assert len({(each["color"], each[other]) for each in looks}) == len(LEVELS)


def test_the_command_takes_folders_and_options(tmp_path, capsys):
    short = sweep(["GRU"], seeds=[1], steps=60)
    first = save(results_of(short, sweep(["GRU", "Mean"], horizons=[1])), tmp_path / "a")
    second = save(results_of(sweep(["TCN"], horizons=[1], seeds=range(1, 5))), tmp_path / "b")
    options = "--models tcn --metrics mae --baseline gru --digits 5"
    assert main(["report", str(first), str(second), *options.split()]) == 0
    out, err = capsys.readouterr()
    assert out.split("\n")[2].split() == ["H", "Model", "MAE", "Seeds"]
    assert err.count("Not shown") == 1 and f"--setup {short[0].record.setup[:8]}" in err
    table = (first / "report" / "inverse.md").read_text("utf-8")
    mean = sum(run.record.metrics.overall.mae for run in sweep(["GRU"], horizons=[1])) / 3
    assert f"**{mean:.5f} ±" in table and "| Mean" not in table
    assert "TCN is worse than GRU in MAE" in (first / "report" / "index.html").read_text("utf-8")


@pytest.mark.parametrize("case", ["all failed", "latency alone"])
def test_a_folder_without_a_finished_run_still_gets_a_report(case, tmp_path):
    runs = sweep(seeds=[1])
    results, words = {
        "all failed": (results_of(runs, failed=runs), "the loss became NaN"),
        "latency alone": (Results({}, latencies=(latency_of(runs),)), "stock path"),
    }[case]
    assert main(["report", str(save(results, tmp_path))]) == 0
    assert words in (tmp_path / "report" / "index.html").read_text("utf-8")


@pytest.mark.parametrize(
    "option",
    ["--baseline=lstm", "--digits=-1", "--tasks=sideways", "--label=a}b", f"--out={__file__}"],
)
def test_a_bad_option_writes_nothing(option, tmp_path):
    assert main(["report", str(save(results_of(sweep(seeds=[1])), tmp_path)), option]) == 2
    assert not (tmp_path / "report").exists()

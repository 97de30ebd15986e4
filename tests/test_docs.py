import re
import runpy
import shlex

import numpy as np
import pytest

from flapbench.benchmark.cli import app
from tests.support import HERE, REPOSITORY, rig_arrays

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    """The arguments of each `bench` line."""
    text = "".join(blocks(page, "sh")).replace("\\\n", " ")
    return [shlex.split(each) for each in re.findall(r"^bench ([^#>\n]*)", text, re.MULTILINE)]


def example(file):
    """The source of one of the guide's plugins."""
    guide = blocks(REPOSITORY / "docs" / "your-model.md", "python")
    return next(each for each in guide if each.startswith(f"# {file}\n"))


def test_the_guides_models_pass_their_checks_and_run(bench, folder):
    np.savez("rig.npz", **rig_arrays(), rate_hz=50)
    for file in ("my_model.py", "forest.py", "friction.py"):
        assert len(example(file).splitlines()) < 25
        (folder / file).write_text(example(file))
    own = [each for each in commands(REPOSITORY / "docs" / "your-model.md") if "--plugin" in each]
    tables = ""
    for command in own:
        small = [*HERE, "--seeds", 1] if command[0] == "run" else ["--set", "history=32"]
        done = bench(*command, *small)
        assert done.code == 0, done.out + done.err
        tables += done.out
    assert all(title in tables for title in ("MyModel", "Forest", "Friction"))


def test_the_tutorial_ends_in_the_table_that_its_paper_inputs(bench, folder):
    page = REPOSITORY / "docs" / "tutorial.md"
    (folder / "logs").mkdir()
    printed = {}
    for block in blocks(page, "python|yaml|sh"):
        if block.startswith("# "):
            (folder / block.split()[1]).write_text(block)
        elif block.startswith("python "):
            runpy.run_path(block.split()[1])
        else:
            _, *command = shlex.split(block.replace("\\\n", " "))
            small = ["--set", "train.max_steps=4", "--workers", 0, "--device", "cpu"]
            done = bench(*command, *small * (command[0] == "run"))
            assert done.code == 0, done.out + done.err
            printed[command[0]] = done.out
    assert all(each in printed["data"] for each in ("episodes  12,", "100 Hz", "Fold 4"))
    for path in re.findall(r"paper/report/[\w/.-]+", page.read_text()):
        assert (folder / path).exists(), path
    table = (folder / "paper/report/forward-future.tex").read_text()
    assert all(each in table for each in ("SlopeNet", "GRU", "ridge", "{tab:forward-future}"))


@each_page
def test_commands_parse(page):
    for arguments in commands(page):
        command, *_ = app.parse_args(arguments, exit_on_error=False)
        assert command.__name__ in arguments[:2]


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]

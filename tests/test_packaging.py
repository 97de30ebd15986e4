import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

from tests.support import BENCH, ONE_CELL, REPOSITORY, TINY

FOLDERS = "benchmark", "models", "protocols", "reports"


def names(requirements):
    return {re.match(r"[\w.-]+", each)[0].lower().replace("_", "-") for each in requirements}


def test_the_dependencies_are_what_is_imported_and_each_is_pinned():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"].values()
    declared = names(project["dependencies"]).union(*map(names, extras)) - {"flapbench"}
    lines = (REPOSITORY / "constraints.txt").read_text().splitlines()
    assert declared - names(line for line in lines if "==" in line) == set()

    modules = set()
    for path in (path for name in FOLDERS for path in (REPOSITORY / name).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {each.name.partition(".")[0] for each in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    providers = packages_distributions()
    imported = names(providers.get(m, [m])[0] for m in modules - sys.stdlib_module_names)
    assert imported - declared <= {"flapbench", "pydantic-core"}  # pydantic pins its core
    assert names(project["dependencies"]) - imported <= {"tqdm"}  # pooch's progress bar


def test_the_wheel_is_complete_and_runs_beside_a_users_own_models_folder(folder):
    source, site = folder / "source", folder / "site"
    for name in FOLDERS:
        shutil.copytree(
            REPOSITORY / name, source / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    expected = {
        f"flapbench/{path.relative_to(source).as_posix()}"
        for path in source.rglob("*")
        if path.is_file()
    }
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, source)
    build = [
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        source,
    ]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(site)

    (folder / "models").mkdir()
    (folder / "models" / "__init__.py").write_text("raise SystemExit('the wrong models')")
    from_wheel = f"import flapbench.models as m; assert m.__file__.startswith({str(site)!r}); "
    command = [
        sys.executable,
        "-c",
        from_wheel + BENCH[-1],
        "run",
        "--models",
        "ridge",
        *ONE_CELL,
        *TINY,
    ]
    subprocess.run(
        [*command, "--workers", "1"], check=True, env=os.environ | {"PYTHONPATH": str(site)}
    )
    assert (folder / "results" / "report" / "inverse.tex").exists()

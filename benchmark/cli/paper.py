"""`bench paper`, `bench ablate`, `bench consistency`, `bench diagnose` and `bench track`."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from .. import defaults
from ..arguments import split_overrides
from ..paper import EXTRA_SEEDS, FORCE_WEIGHTS, PARTS, SMOOTHNESS_WEIGHTS
from .options import DATA, DEFAULTS, PROTOCOL, Names, Numbers, SweepOptions
from .run import exit_code

if TYPE_CHECKING:
    from ...reports.paper import Document
    from ..paper.studies import Studies
    from ..sweep.sweep import Sweep

FORCES, SMOOTHNESSES = (tuple(map(str, each)) for each in (FORCE_WEIGHTS, SMOOTHNESS_WEIGHTS))


def paper(
    *,
    only: Annotated[Names, Parameter(show_default=False)] = PARTS,
    models: Names = defaults.MODELS,
    horizons: Numbers = defaults.HORIZONS,
    seeds: Numbers = defaults.SEEDS,
    extra_seeds: Numbers = EXTRA_SEEDS,
    options: SweepOptions = DEFAULTS,
) -> int:
    """Run or reuse every study of the BCS-GRU paper, and write its tables, figures and claims.

    Parameters
    ----------
    only
        Some of benchmark, seeds, ablation, consistency, diagnostics and efficiency; by default all.
    models
        The models of the inverse and forward tables.
    horizons
        The paper's variants run at the shortest; removals and diagnostics at the longest.
    seeds
        Diagnostics and efficiency use the first.
    extra_seeds
        Further seeds for GRU against BCS-GRU.
    """
    from ...protocols.errors import InputError, unknown

    asked = [name.casefold() for name in only]
    if wrong := [name for name in asked if name not in PARTS]:
        raise InputError(unknown("study", wrong[0], PARTS))
    parts = [name for name in PARTS if name in asked]

    from ..paper.studies import paper_studies

    return _run_studies(
        options,
        lambda sweep: paper_studies(sweep, parts, models, horizons, seeds, extra_seeds),
        # A part of the paper never replaces the whole.
        "paper" if len(parts) == len(PARTS) else "-".join(["paper", *parts]),
    )


def ablate(
    *, horizons: Numbers = (), seeds: Numbers = defaults.SEEDS, options: SweepOptions = DEFAULTS
) -> int:
    """Compare BCS-GRU with the paper's four variants and with four single removals.

    Parameters
    ----------
    horizons
        By default 1 for the variants, as in the paper, and 32 for the removals.
    seeds
        Each decides initialisation, batch order and dropout.
    """
    from ..paper.ablation import ablation_jobs
    from ..paper.studies import Studies

    at = horizons or [min(defaults.HORIZONS)], horizons or [max(defaults.HORIZONS)]
    return _run_studies(
        options, lambda sweep: Studies({"ablation": ablation_jobs(sweep, seeds, *at)}), "ablation"
    )


def consistency(
    *,
    seeds: Numbers = defaults.SEEDS,
    force_weights: Names = FORCES,
    smoothness_weights: Names = SMOOTHNESSES,
    options: SweepOptions = DEFAULTS,
) -> int:
    """Fine-tune BCS-GRU against a frozen forward GRU, and score it with models that it never saw.

    Parameters
    ----------
    seeds
        Each has its own inverse model and surrogate.
    force_weights
        Weights of the force error to try. 0 and the protocol's `finetune.force_weight` always run.
    smoothness_weights
        Each adds a condition at the protocol's force weight; 0 adds none.
    """
    weights = _weights(force_weights, "force"), _weights(smoothness_weights, "smoothness")

    from ..paper.consistency_study import ConsistencyStudy
    from ..paper.studies import Studies

    return _run_studies(
        options,
        lambda sweep: Studies({}, ConsistencyStudy.of(sweep, seeds, *weights)),
        "consistency",
    )


def diagnose(run: Path, *, data: str = DATA, out: Path | None = None) -> None:
    """Take a BCS-GRU's test forecasts apart into base and correction.

    Parameters
    ----------
    run
        A run's folder.
    data
        The data that it trained on.
    out
        The result folder; by default the one that holds the run, or else `results`.
    """
    from ...protocols.sources import load_data
    from ...reports.paper import diagnosis_document
    from ..inference.trained import load
    from ..paper.diagnose import diagnose as decompose
    from ..store import read_run

    name, runs = load(run).record.name, run.resolve().parent
    out = out or (runs.parent if runs.name == "runs" else DEFAULTS.out)
    document = diagnosis_document(decompose(read_run(run), load_data(data)))
    _publish(document, out, f"diagnostics-{name}")


def track(
    *,
    model: str = "flapnet",
    kinematics: Path | None = None,
    episodes: Literal["test", "validation"] = "test",
    seed: int = defaults.SEEDS[0],
    options: SweepOptions = DEFAULTS,
) -> int:
    """Compare ways of finding kinematics for desired loads, as judged by the simulated wing.

    The models have history 128, and train under `auto` unless --protocol is given.

    Parameters
    ----------
    model
        The model of the tasks forward+future and inverse+future.
    kinematics
        An array file of further wing motions, such as measured ones, whose loads are desired too.
    episodes
        Whose loads are desired. Choose settings on the validation episodes.
    seed
        Of the three models that are trained.
    """
    from ...protocols.sources import read_kinematics
    from ...reports.paper.tracking import tracking_document
    from ..paper.tracking import TrackingStudy

    protocol = options.protocol or "auto"
    options = replace(options, protocol=protocol, set=("history=128", *options.set))
    others = read_kinematics(kinematics) if kinematics else ()
    with _single_split(options).open() as sweep:
        study = TrackingStudy.of(sweep, model, seed, episodes, others)
        jobs = list(study.jobs.values())
        if options.dry_run:
            print(sweep.preview(jobs))
            return 0
        results = sweep.execute(jobs)
    if not (code := exit_code(jobs, results, options.out)):
        _publish(tracking_document(study.fly(results, episodes)), options.out, "tracking")
    return code


def _weights(texts: Sequence[str], kind: str) -> list[float]:
    from ...protocols.errors import InputError

    try:
        return [float(each) for each in texts]
    except ValueError as error:
        raise InputError(f"--{kind}-weights: {error}") from None


def _run_studies(options: SweepOptions, plan: Callable[["Sweep"], "Studies"], name: str) -> int:
    from ...reports import write_tables
    from ...reports.paper import paper_document

    with _single_split(options).open() as sweep:
        studies = plan(sweep)
        if options.dry_run:
            print(studies.preview(sweep))
            return 0
        findings = studies.run(sweep)
    write_tables(findings.results, options.out)
    _publish(paper_document(findings), options.out, name)
    jobs = {job.spec.name: job for job in reversed(studies.jobs)}
    return exit_code(list(jobs.values())[::-1], findings.results, options.out)


def _single_split(options: SweepOptions) -> SweepOptions:
    """The paper's protocol has one, so `auto` does not choose folds here."""
    from ...protocols.errors import InputError
    from ...protocols.settings import load_protocol, parse_overrides

    overrides = parse_overrides([*options.set]) | split_overrides(options.folds, options.hold_out)
    protocol = load_protocol(options.protocol or PROTOCOL, overrides)
    split, by_fold = protocol.split, protocol.tuned and protocol.tuned.models
    if options.data[1:] or split.folds not in ("auto", 1) or split.hold_out or by_fold:
        raise InputError(
            "the paper's studies take one --data and a single split. For several data sets, folds "
            "or --hold-out, use bench run."
        )
    return replace(options, folds="1")


def _publish(document: "Document", out: Path, name: str) -> None:
    """Apart from `report/`, which other commands replace."""
    from ...reports import to_text
    from ...reports.render.text import paragraph

    folder = out / "studies" / name
    document.write(folder)
    opening = map(paragraph, [document.title, *document.paragraphs])
    print(*opening, *map(to_text, document.tables), sep="\n\n")
    print(f"Written to {folder}. There, `pdflatex document.tex` makes the PDF.", file=sys.stderr)

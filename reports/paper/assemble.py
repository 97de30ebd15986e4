"""Which sections a document has."""

from collections.abc import Callable
from dataclasses import replace

from ...protocols.record import DataInfo
from ..captions import count, data_name
from ..figures import Styles, styles_for
from ..tables.provenance import machine_table, problem_table
from .claims import claims_table
from .comparisons import ablation_section, benchmark_section, efficiency_section, seeds_section
from .consistency import consistency_section
from .diagnostics import diagnostics_section
from .document import Document, Section
from .findings import BCS, GRU, Findings
from .measurements import Diagnosis
from .published import figures_table, published
from .summary import summary

SECTIONS: dict[str, Callable[[Findings, Styles], Section]] = {
    "benchmark": benchmark_section,
    "seeds": seeds_section,
    "ablation": ablation_section,
    "consistency": consistency_section,
    "diagnostics": lambda findings, _: diagnostics_section(findings.diagnosis),
    "efficiency": efficiency_section,
}


def paper_document(findings: Findings) -> Document:
    """The claims, then each study that ran. Runs without a result come before all else."""
    plan = findings.plan
    rows = [row for study in findings.plans for row in findings.planned(study)]
    styles = styles_for([GRU, BCS, *(each.label for each in rows)])
    claims = claims_table(findings)
    sections = [Section("Claims", "Each published claim beside our own result.", [claims])]
    sections += [
        make(findings, styles) for name, make in SECTIONS.items() if name in findings.plans
    ]
    references = [machine_table(rows), figures_table(findings)]
    text = f"Data fingerprint {plan.data.fingerprint[:16]}. Made by: {plan.command}"
    sections.append(Section("Sources", text, [each for each in references if each.rows]))

    problems = problem_table(replace(findings.results, damaged={}), rows)
    if problems.rows:
        text = "A fine-tuning run is missing if the runs that it starts from have no result."
        sections.insert(0, Section("Failed and missing runs", text, [problems]))
    runs = {each.run for row in rows for each in row.planned}
    finished = len(runs & findings.results.runs.keys())
    about = (
        f"The studies of {published().citation}, run by flapbench under the protocol "
        f"{plan.protocol}. Finished: {finished} of {count(len(runs), 'run')}. Errors are "
        "standardised, and ± is the standard deviation over seeds."
    )
    title = f"BCS-GRU studies on {data_name(plan.data)}"
    return Document(title, [summary(findings, claims), _standing(plan.data), about], sections)


def diagnosis_document(diagnosis: Diagnosis) -> Document:
    data = diagnosis.run.record.data
    title = f"BCS-GRU diagnostics on {data_name(data)}"
    return Document(title, [_standing(data)], [diagnostics_section(diagnosis)])


def _standing(data: DataInfo) -> str:
    return {
        "paper": "The data is the paper’s. Its split and many of its settings are unpublished, so "
        "ours differ from them.",
        "simulated": "The loads are simulated, not measured. This is not a reproduction.",
        "unverified": "The kinematics are the paper’s, but the loads are not known to be the "
        "measured ones. This is not a reproduction.",
        "recorded": "The data is not the paper’s. This is not a reproduction.",
    }[data.kind]

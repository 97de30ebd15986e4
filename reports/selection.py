"""Which runs a report shows, and which of them share a row."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ..protocols.record import InputError, Plan, Planned, Results, Study, Task, unknown
from .rows import Row
from .scores import METRICS, STANDARDISED

TASKS = tuple(Task)
SHORT_ID = 8


@dataclass(frozen=True)
class Selection:
    """Left empty, a field means the latest data, protocol and variants, and all of the rest."""

    data: str | None = None  # its name
    protocol: str | None = None  # its name
    setup: str | None = None  # the start of its id
    variants: Sequence[str] = ()  # the starts of their ids
    labels: Sequence[str] = ()
    tasks: Sequence[str] = ()
    horizons: Sequence[int] = ()
    seeds: Sequence[int] = ()
    plan: Plan | None = None  # only the runs that it asked for
    study: Study = "benchmark"
    metrics: Sequence[str] = (*STANDARDISED, "r2")  # the first is tested and drawn
    baseline: str | None = None
    digits: int | None = None


DEFAULT = Selection()


def select(results: Results, selection: Selection = DEFAULT) -> list[Row]:
    """The rows of one setup, by task and horizon, then in the order models were asked for."""
    return gather(results, candidates(results, selection), selection)


def plans_of(results: Results, selection: Selection | None = None) -> list[Plan]:
    """In the order of asking; with a selection, just its study's part of them.

    Nobody asked here for a run that was copied in, so it gets a plan that comes before all others.
    """
    if selection and selection.plan:
        plans = [selection.plan]
    else:
        asked = {each.run for plan in results.plans for each in plan.runs}
        copied = [run.record for name, run in results.runs.items() if name not in asked]
        plans = [
            Plan(
                created=each.finished,
                command="",
                data=each.data,
                protocol=each.protocol,
                runs=(Planned.of(each, each.label, each.study),),
            )
            for each in sorted(copied, key=lambda each: (each.finished, each.name))
        ]
        plans += results.plans
    return [
        plan.model_copy(update={"runs": runs})
        for plan in plans
        if (runs := tuple(e for e in plan.runs if not selection or e.study == selection.study))
    ]


def latest_plans(plans: Sequence[Plan]) -> dict[str, Plan]:
    """By setup."""
    return {each.setup: plan for plan in plans for each in plan.runs}


def candidates(results: Results, selection: Selection) -> list[Planned]:
    """The study's planned runs that fit the chosen data, protocol and setup, the latest last."""
    plans = plans_of(results, selection)
    if selection.data:
        plans = _named(plans, "data", selection.data, lambda each: each.data.name)
    if selection.protocol:
        plans = _named(plans, "protocol", selection.protocol, lambda each: each.protocol)
    planned = [each for plan in plans for each in plan.runs]
    return _with_id(planned, "setup", selection.setup) if selection.setup else planned


def gather(results: Results, planned: Sequence[Planned], selection: Selection) -> list[Row]:
    """Keep the latest setup and one variant of each label, then gather the seeds and folds."""
    if not planned:
        return []
    plan = latest_plans(plans_of(results, selection))[planned[-1].setup]
    planned = [each for each in planned if each.setup == planned[-1].setup]
    chosen, superseded = _chosen_variants(planned, selection.variants)
    planned = chosen + superseded
    labels = list(dict.fromkeys(each.label for each in planned))
    if selection.labels:
        labels = list(dict.fromkeys(find_label(planned, name) for name in selection.labels))
    planned = [each for each in planned if each.label in labels]
    tasks = [Task.named(each) for each in selection.tasks]
    wanted = {"task": tasks, "horizon": selection.horizons, "seed": selection.seeds}
    for field, values in wanted.items():
        if values:
            planned = _among(planned, field, values)
    cells: dict[tuple[str, Task, int], dict[tuple[int, int], Planned]] = {}
    for each in planned:
        cells.setdefault(_cell(each), {})[each.seed, each.fold or 0] = each
    empty = set(map(_cell, superseded))
    rows = [
        Row(*cell, tuple(own[key] for key in sorted(own)), plan, results, cell in empty)
        for cell, own in cells.items()
    ]
    return sorted(rows, key=lambda r: (TASKS.index(r.task), r.horizon, labels.index(r.label)))


def each_data_set(results: Results, selection: Selection) -> list[tuple[Selection, list[Row]]]:
    """The selection for each data set that has runs to fit it, and its rows, the latest last."""
    latest = latest_plans(plans_of(results, selection))
    names = [latest[each.setup].data.name for each in candidates(results, selection)]
    found, refusals = [], []
    for name in reversed({name.casefold(): name for name in reversed(names)}.values()):
        own = selection if selection.data else replace(selection, data=name)
        try:
            found.append((own, select(results, own)))
        except InputError as error:  # another data set may still have that model or horizon
            refusals.append(error)
    if refusals and not found:
        raise refusals[-1]
    return found[-1:] if selection.data else found


def find_label(planned: Sequence[Planned], name: str) -> str:
    """The label that `name` means: itself in any case or punctuation, or its model's name."""
    for matches in (
        lambda each: each.label.casefold() == name.casefold(),
        lambda each: _letters(each.label) == _letters(name),
        lambda each: _letters(each.model) == _letters(name),
    ):
        labels = {each.label.casefold(): each.label for each in planned if matches(each)}
        if len(labels) == 1:
            return labels.popitem()[1]
    raise InputError(unknown("model", name, dict.fromkeys(each.label for each in planned)))


def baseline_among(rows: Sequence[Row], selection: Selection) -> str | None:
    """The baseline's label, unless only other data sets have that model."""
    with suppress(InputError):
        return selection.baseline and find_label([e.planned[0] for e in rows], selection.baseline)
    return None


def find_metrics(names: Sequence[str]) -> list[str]:
    wanted = [name.casefold().replace("²", "2") for name in names]
    if wrong := [name for name in wanted if name not in METRICS]:
        raise InputError(unknown("metric", wrong[0], METRICS))
    return list(dict.fromkeys(wanted))


def relabelled(planned: Planned, label: str) -> Planned:
    return planned if planned.label == label else planned.model_copy(update={"label": label})


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _cell(planned: Planned) -> tuple[str, Task, int]:
    return planned.label, planned.task, planned.horizon


def _chosen_variants(
    planned: Sequence[Planned], ids: Sequence[str]
) -> tuple[list[Planned], list[Planned]]:
    """Each label's latest variant, unless `ids` names others. Two of one label are told apart.

    The second list has the runs of other variants where the chosen one has none, so that the model
    keeps an empty row there.
    """
    latest = {each.label.casefold(): each for each in planned}
    asked: dict[str, set[str]] = {}
    for each in (found for start in ids for found in _with_id(planned, "variant", start)):
        asked.setdefault(each.label.casefold(), set()).add(each.variant)
    chosen, others = [], []
    order = list(latest)  # a model keeps its place, and so its colour, when its settings change
    for each in sorted(planned, key=lambda each: order.index(each.label.casefold())):
        last = latest[each.label.casefold()]
        variants = asked.get(each.label.casefold(), {last.variant})
        if each.variant in variants:
            suffix = f"@{each.variant[:SHORT_ID]}" if len(variants) > 1 else ""
            chosen.append(relabelled(each, last.label + suffix))
        elif len(variants) == 1:
            others.append(relabelled(each, last.label))
    covered = set(map(_cell, chosen))
    return chosen, [each for each in others if _cell(each) not in covered]


def _named(
    plans: Sequence[Plan], kind: str, name: str, name_of: Callable[[Plan], str]
) -> list[Plan]:
    """The plans of the setups that ever went by this name, the latest so named last."""
    named = [each for each in plans if name_of(each).casefold() == name.casefold()]
    if not named:
        raise InputError(unknown(kind, name, dict.fromkeys(map(name_of, plans))))
    order = {each.runs[-1].setup: place for place, each in enumerate(named)}
    kept = [each for each in plans if each.runs[-1].setup in order]
    return sorted(kept, key=lambda each: order[each.runs[-1].setup])


def _with_id(planned: Sequence[Planned], field: str, start: str) -> list[Planned]:
    found = [each for each in planned if getattr(each, field).startswith(start.lower())]
    if len({getattr(each, field) for each in found}) != 1:
        ids = dict.fromkeys(getattr(each, field)[:SHORT_ID] for each in planned)
        raise InputError(unknown(field, start, ids))
    return found


def _among(planned: Sequence[Planned], field: str, values: Sequence[object]) -> list[Planned]:
    present = dict.fromkeys(getattr(each, field) for each in planned)
    for value in values:
        if value not in present:
            found = ", ".join(map(str, present))
            raise InputError(f"no selected run has {field} {value}; found: {found}.")
    return [each for each in planned if getattr(each, field) in values]

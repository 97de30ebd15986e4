"""The section that takes one BCS-GRU apart."""

import numpy as np

from ..stats.paired import reduction
from ..table import Cell, Table, number, percent, span
from .document import Section
from .measurements import Diagnosis
from .study_charts import (
    channels_of,
    correction_by_step,
    decomposed_forecast,
    modulation_maps,
    whose,
)

STEPS_SHOWN = 5


def diagnostics_section(diagnosis: Diagnosis | None) -> Section:
    if not diagnosis:
        return Section("Diagnostics", "No finished BCS-GRU has a correction to show.")
    text = (
        f"The test forecasts of the run {diagnosis.run.record.name} as the temporal base plus the "
        "spectral correction, scale × gate × bounded residual. The two were trained together, so "
        "the base alone is not the GRU baseline."
    )
    charts = [
        draw(diagnosis) for draw in (decomposed_forecast, correction_by_step, modulation_maps)
    ]
    return Section("Diagnostics", text, [_summary(diagnosis), _by_step(diagnosis)], charts)


def _summary(diagnosis: Diagnosis) -> Table:
    def between(*values: float) -> Cell:
        return span(number(min(values), ".3f"), number(max(values), ".3f"))

    values = {
        "Largest |base + correction − output|": number(diagnosis.mismatch, ".1e"),
        "MSE of the base": number(diagnosis.base_mse, "#.4g"),
        "MSE of the forecast": number(diagnosis.final_mse, "#.4g"),
        "Reduction by the correction": percent(reduction(diagnosis.base_mse, diagnosis.final_mse)),
        "Range of the gate": between(*diagnosis.gate_range),
        "Range of the correction": between(*diagnosis.correction_range),
        "Range of the alignment": between(*diagnosis.alignment.flat),
    }
    lines = tuple((Cell(name), value) for name, value in values.items())
    title, caption = f"Decomposition, {whose(diagnosis)}", "All test windows, standardised units."
    return Table("diagnostics", title, caption, ("Quantity", "Value"), lines)


def _by_step(diagnosis: Diagnosis) -> Table:
    grids = {
        "Scale": diagnosis.scale,
        "Mean gate": diagnosis.gate,
        "Mean |correction|": diagnosis.correction,
        "Ratio": diagnosis.ratio,
        "Alignment": diagnosis.alignment,
    }
    shown = np.linspace(0, len(diagnosis.scale), STEPS_SHOWN).round().clip(min=1)
    lines = tuple(
        (
            Cell(channel.name),
            number(step, "d"),
            *(number(float(grid[step - 1, index]), ".3f") for grid in grids.values()),
        )
        for index, channel in enumerate(channels_of(diagnosis))
        for step in sorted(set(map(int, shown)))
    )
    note = (
        "The ratio is the mean absolute correction over the mean absolute base. The alignment is "
        "the cosine, over test windows, between the correction and the target minus the base."
    )
    title, header = f"The correction by step, {whose(diagnosis)}", ("Channel", "Step", *grids)
    return Table("diagnostics-steps", title, "Standardised units.", header, lines, True, note)

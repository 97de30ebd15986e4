"""Taking a trained BCS-GRU's test forecasts apart."""

import numpy as np
import torch

from ...models.builtin.bcs_gru import BCSGRU
from ...protocols.episodes import Episodes
from ...protocols.errors import InputError
from ...protocols.partition import Partition
from ...protocols.record import Run
from ...reports.paper import Diagnosis
from ..inference.trained import load_model
from ..training.setup import arithmetic
from ..training.windows import Windows

TINY = 1e-30


def has_a_correction(run: Run) -> bool:
    return run.record.model == "bcs-gru" and not run.record.hyperparameters["fusion"]


def diagnose(run: Run, episodes: Episodes) -> Diagnosis:
    record = run.record
    if not has_a_correction(run):
        raise InputError(f"{run.folder}: only a BCS-GRU without fusion has a correction to show")
    if not record.tested:
        raise InputError(f"{run.folder}: a tuning trial or a refit has no test forecasts")
    if record.task.feedback:
        raise InputError(f"{run.folder}: a +feedback run adds a third part, the last target")
    if episodes.info.fingerprint != record.data.fingerprint:
        raise InputError(
            f"{run.folder}: it trained on the data '{record.data.name}', and "
            f"'{episodes.info.name}' has other contents. Give that data with --data."
        )
    by_id = {each.id: each for each in episodes.items}
    test = Partition.of([by_id[each] for each in record.split.test], record.scalers.joined)
    model, windows = load_model(run), Windows.of(test, record, "cpu")
    assert isinstance(model, BCSGRU)

    batches = []
    with arithmetic("cpu", threads=1), torch.no_grad():
        for history, measured in windows:
            parts = model.decompose(history)
            # The temporal path on its own, so that the sum is a check and not an identity.
            alone, output = model.temporal(history), model(history)
            batches.append(torch.stack([measured, alone, parts.correction, parts.gate, output]))
    target, base, correction, gate, final = torch.cat(batches, dim=1).double().numpy()

    needed = target - base
    base_errors = np.square(needed).mean(axis=(1, 2))
    typical = int(np.abs(base_errors - np.median(base_errors)).argmin())
    first = int(windows.starts[typical])
    piece = next(each for each in reversed(test.pieces) if each.offset <= first)
    size = np.abs(correction).mean(axis=0)
    lengths = np.linalg.norm(correction, axis=0) * np.linalg.norm(needed, axis=0)
    return Diagnosis(
        run=run,
        mismatch=float(np.abs(base + correction - final).max()),
        base_mse=float(base_errors.mean()),
        final_mse=float(np.square(final - target).mean()),
        gate_range=(float(gate.min()), float(gate.max())),
        correction_range=(float(correction.min()), float(correction.max())),
        scale=parts.scale.detach().double().numpy(),
        gate=gate.mean(axis=0),
        correction=size,
        ratio=size / np.maximum(np.abs(base).mean(axis=0), TINY),
        alignment=(correction * needed).sum(axis=0) / np.maximum(lengths, TINY),
        episode=piece.episode,
        start=piece.start + first - piece.offset + record.history,
        example_target=target[typical],
        example_base=base[typical],
        example_correction=correction[typical],
    )

"""Force errors: the loads that each judge expects after a predicted state, against the test's."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor, nn

from ...models.builtin.gru import GRU
from ...protocols.dataset import Dataset
from ...protocols.episodes import Episodes
from ...protocols.metrics import score, score_episodes
from ...protocols.record import ForceErrors, Judge, Results, RunSpec
from ...protocols.schema import digest
from ...protocols.simulator import loads_after_substitution, wing_loads
from ...protocols.simulator.dataset import NOISE_SHARE, VERSION
from ...protocols.simulator.flow import STENCIL
from ...protocols.sources.wing import KINEMATICS, LOADS
from ...protocols.writing import write_atomically
from ..inference.trained import load_model
from ..store import WEIGHTS
from ..sweep.progress import console
from ..sweep.sweep import Sweep
from ..training.objective import errors
from ..training.setup import arithmetic
from ..training.windows import Windows
from .consistency import ConsistencyStudy
from .fine_tuning import aligned, context, next_loads, remember, respond

# Raise it when a change here changes scores, so that stored ones are not reused.
REVISION = 1

# States (windows, 1, kinematics) -> loads (windows, 1, loads), both standardised.
Responder = Callable[[Tensor], Tensor]


def force_errors(
    sweep: Sweep, study: ConsistencyStudy, results: Results
) -> dict[Judge, dict[str, ForceErrors]]:
    """By judge and run. A surrogate's name stands for the oracle: the measured state itself."""
    inverse = study.families[0].pretrained.spec
    court = Court(sweep.dataset, inverse, results)
    physics = follows_the_simulator(sweep.dataset.episodes, inverse.split.test)
    surrogates = [family.surrogate.spec.name for family in study.families]
    found: dict[Judge, dict[str, ForceErrors]] = {}

    def hear(judge: Judge, run: str, panel: Sequence[str]) -> None:
        if not {run, *panel} <= results.runs.keys():
            return
        # Named by the weights themselves: a retrained run may differ on other hardware.
        weights = [(name, results.runs[name].record.files[WEIGHTS]) for name in (run, *panel)]
        key = digest([REVISION, VERSION, judge, weights])
        path = sweep.store.folder / "forces" / f"{key[:16]}.json"
        with suppress(FileNotFoundError, ValidationError):
            found.setdefault(judge, {})[run] = ForceErrors.model_validate_json(path.read_bytes())
            return
        found.setdefault(judge, {})[run] = scored = court.score(judge, run, panel)
        write_atomically(path, scored.model_dump_json().encode())

    with arithmetic("cpu", sweep.compute.threads), torch.no_grad():
        for family, own in zip(study.families, surrogates, strict=True):
            console.print(f"Scoring forward consistency, seed {family.pretrained.spec.seed}.")
            others = [name for name in surrogates if name != own and name in results.runs]
            hear("standalone", own, [])
            for job in (family.pretrained, *family.tuned, family.surrogate):
                hear("surrogate", job.spec.name, [own])
                hear("tcn", job.spec.name, [family.tcn.spec.name])
                if others:
                    hear("other-seeds", job.spec.name, others)
                if physics:
                    hear("physics", job.spec.name, [])
    return found


def follows_the_simulator(episodes: Episodes, ids: Sequence[str]) -> bool:
    """Whether these episodes' loads are the simulator's, up to its sensor noise.

    Any file can call itself simulated, or give another rate than the one it was simulated at.
    """
    info, chosen = episodes.info, [each for each in episodes.items if each.id in set(ids)]
    if (
        info.kind != "simulated"
        or not info.rate_hz
        or (len(info.kinematics), len(info.loads)) != (len(KINEMATICS), len(LOADS))
        or any(each.cuts or len(each.loads) < STENCIL for each in chosen)
    ):
        return False
    noise = np.concatenate([e.loads - wing_loads(e.kinematics, info.rate_hz) for e in chosen])
    variance = np.concatenate([each.loads for each in episodes.items]).var(axis=0)
    return bool((np.square(noise).mean(axis=0) < 2 * NOISE_SHARE * variance).all())


class Court:
    """The test windows. Each run predicts once, and each surrogate reads its contexts once."""

    def __init__(self, dataset: Dataset, spec: RunSpec, results: Results) -> None:
        self.data, self.episodes, self.runs = (
            dataset.prepare(spec.split),
            dataset.episodes,
            results.runs,
        )
        self.windows = aligned(Windows.of(self.data.test, spec, "cpu"))
        self.states, self.responder = cache(self._states), cache(self._responder)

    def score(self, judge: Judge, run: str, panel: Sequence[str]) -> ForceErrors:
        """The errors of a panel of several forward runs are pooled."""
        if judge == "standalone":
            ordinary = Windows.of(self.data.test, self.runs[run].record, "cpu")
            found = errors(self._model(run), replace(ordinary, starts=self.windows.starts + 1))
        else:
            judges = [self._physics] if judge == "physics" else map(self.responder, panel)
            loads = torch.cat([each(self.states(run)) for each in judges], dim=1)
            found = (loads - next_loads(self.windows, self.windows.starts)).numpy()
        return ForceErrors(
            scores=score(found, self.data.scalers.loads.std),
            episodes=score_episodes(found, self._counts),
        )

    @cached_property
    def _counts(self) -> dict[str, int]:
        return self.data.test.counts(self.windows.history + 2)

    def _model(self, run: str) -> nn.Module:
        return load_model(self.runs[run])

    def _states(self, run: str) -> Tensor:
        if self.runs[run].record.task == "forward":
            return torch.cat([measured for _, measured in self.windows])
        model = self._model(run)
        return torch.cat([model(history) for history, _ in self.windows])

    def _responder(self, run: str) -> Responder:
        model, windows = self._model(run), self.windows
        size = windows.evaluation_batch
        if isinstance(model, GRU):
            recall = remember(model, windows, windows.starts)
            answer = partial(respond, model)
        else:
            recall = partial(context, windows)
            answer = partial(_read_on, model)

        def responder(states: Tensor) -> Tensor:
            batches = zip(windows.starts.split(size), states.split(size), strict=True)
            return torch.cat([answer(recall(starts), state) for starts, state in batches])

        return responder

    def _physics(self, states: Tensor) -> Tensor:
        scalers, rate_hz = self.data.scalers, self.episodes.info.rate_hz
        assert rate_hz
        motions = {each.id: each.kinematics for each in self.episodes.items}
        parts = states[:, 0].split(list(self._counts.values()))
        loads = [
            loads_after_substitution(
                motions[episode],
                self.windows.history + np.arange(len(part)),
                scalers.kinematics.unscale(part.numpy()),
                rate_hz,
            )
            for episode, part in zip(self._counts, parts, strict=True)
            if len(part)
        ]
        return torch.from_numpy(scalers.loads.scale(np.concatenate(loads)))[:, None]


def _read_on(model: nn.Module, earlier: Tensor, state: Tensor) -> Tensor:
    loads: Tensor = model(torch.cat([earlier, state], dim=1))
    return loads

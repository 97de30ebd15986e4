"""Force errors: the loads that each scorer expects after a predicted state, against the test's."""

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
from ...protocols.record import Results, RunSpec
from ...protocols.schema import digest
from ...protocols.simulator import loads_after_substitution, wing_loads
from ...protocols.simulator.dataset import NOISE_SHARE, VERSION
from ...protocols.simulator.flow import STENCIL
from ...protocols.sources.wing import KINEMATICS, LOADS
from ...protocols.writing import write_atomically
from ...reports.paper import ForceErrors, Scorer
from ..inference.trained import load_model
from ..store import WEIGHTS
from ..sweep.progress import console
from ..sweep.sweep import Sweep
from ..training.objective import errors
from ..training.setup import arithmetic
from ..training.windows import Windows
from .consistency_study import ConsistencyStudy
from .fine_tuning import aligned, hidden_states, lead_in, next_loads, surrogate_loads

# Raise it when a change here changes scores, so that stored ones are not reused.
REVISION = 1

# From states (windows, 1, kinematics) to loads (windows, 1, loads), both standardised.
ForwardModel = Callable[[Tensor], Tensor]


def force_errors(
    sweep: Sweep, study: ConsistencyStudy, results: Results
) -> dict[Scorer, dict[str, ForceErrors]]:
    """By scorer and run. A surrogate's name stands for the oracle: the measured state itself."""
    inverse = study.seeds[0].pretrained.spec
    scoring = ForceScoring(sweep.dataset, inverse, results)
    physics = follows_the_simulator(sweep.dataset.episodes, inverse.split.test)
    surrogates = [runs.surrogate.spec.name for runs in study.seeds]
    found: dict[Scorer, dict[str, ForceErrors]] = {}

    def measure(scorer: Scorer, run: str, ensemble: Sequence[str]) -> None:
        if not {run, *ensemble} <= results.runs.keys():
            return
        # Named by the weights themselves: a retrained run may differ on other hardware.
        weights = [(name, results.runs[name].record.files[WEIGHTS]) for name in (run, *ensemble)]
        key = digest([REVISION, VERSION, scorer, weights])
        path = sweep.store.folder / "forces" / f"{key[:16]}.json"
        with suppress(FileNotFoundError, ValidationError):
            found.setdefault(scorer, {})[run] = ForceErrors.model_validate_json(path.read_bytes())
            return
        found.setdefault(scorer, {})[run] = scored = scoring.score(scorer, run, ensemble)
        write_atomically(path, scored.model_dump_json().encode())

    with arithmetic("cpu", sweep.compute.threads), torch.no_grad():
        for runs, own in zip(study.seeds, surrogates, strict=True):
            console.print(f"Scoring forward consistency, seed {runs.pretrained.spec.seed}.")
            others = [name for name in surrogates if name != own and name in results.runs]
            measure("standalone", own, [])
            for job in (runs.pretrained, *runs.fine_tuned, runs.surrogate):
                measure("surrogate", job.spec.name, [own])
                measure("tcn", job.spec.name, [runs.tcn.spec.name])
                if others:
                    measure("other-seeds", job.spec.name, others)
                if physics:
                    measure("physics", job.spec.name, [])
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


class ForceScoring:
    """The test windows. Each run predicts once, and each surrogate reads the lead-ins once."""

    def __init__(self, dataset: Dataset, spec: RunSpec, results: Results) -> None:
        self.data = dataset.prepare(spec.split)
        self.episodes, self.runs = dataset.episodes, results.runs
        self.windows = aligned(Windows.of(self.data.test, spec, "cpu"))
        self.states, self.forward_model = cache(self._states), cache(self._forward_model)

    def score(self, scorer: Scorer, run: str, ensemble: Sequence[str]) -> ForceErrors:
        """The errors of an ensemble of several forward runs are pooled."""
        if scorer == "standalone":
            ordinary = Windows.of(self.data.test, self.runs[run].record, "cpu")
            found = errors(self._model(run), replace(ordinary, starts=self.windows.starts + 1))
        else:
            models = [self._physics] if scorer == "physics" else map(self.forward_model, ensemble)
            loads = torch.cat([each(self.states(run)) for each in models], dim=1)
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

    def _forward_model(self, run: str) -> ForwardModel:
        model, windows = self._model(run), self.windows
        size = windows.evaluation_batch
        if isinstance(model, GRU):
            hidden = hidden_states(model, windows, windows.starts)
            answer = partial(surrogate_loads, model)
        else:
            hidden = partial(lead_in, windows)
            answer = partial(_whole_window_loads, model)

        def forward_model(states: Tensor) -> Tensor:
            batches = zip(windows.starts.split(size), states.split(size), strict=True)
            return torch.cat([answer(hidden(starts), state) for starts, state in batches])

        return forward_model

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


def _whole_window_loads(model: nn.Module, earlier: Tensor, state: Tensor) -> Tensor:
    loads: Tensor = model(torch.cat([earlier, state], dim=1))
    return loads

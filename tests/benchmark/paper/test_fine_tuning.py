"""Forward consistency: the alignment, the stages, the matched control and the scorers."""

from dataclasses import replace
from math import inf

import numpy as np
import pytest
import torch

from flapbench.benchmark.executors import Compute
from flapbench.benchmark.inference.trained import load_model
from flapbench.benchmark.paper import fine_tuning, force_scoring
from flapbench.benchmark.paper.consistency_study import ConsistencyStudy
from flapbench.benchmark.paper.studies import Studies
from flapbench.benchmark.sweep.sweep import Sweep
from flapbench.benchmark.training.loop import weights_of
from flapbench.benchmark.training.setup import start
from flapbench.benchmark.training.windows import Windows, gather
from flapbench.models import Shape
from flapbench.models.builtin.bcs_gru import BCSGRU
from flapbench.models.builtin.gru import GRU
from flapbench.protocols.settings import FineTuneSettings
from flapbench.protocols.simulator.dataset import NOISE_SHARE
from flapbench.protocols.sources import load_data
from flapbench.reports.paper.direct_claims import oracle
from tests.support import rig_arrays

from ..wing import simulated_arrays

L, S = 6, 3  # a history so short that its first sample still matters, and one window's start
NEGLIGIBLE = 1e-30


def loss(q, f, layers=1, **weights):
    """Of window S, and the two models."""
    torch.manual_seed(0)
    model = BCSGRU(Shape(L, 3, 1, 2), bins=2).eval()
    surrogate = GRU(Shape(L, 2, 1, 3), layers=layers).eval().requires_grad_(False)
    windows = Windows(f, q, torch.tensor([S]), L, 1)
    hidden = fine_tuning.hidden_states(surrogate, windows, windows.starts)
    settings = FineTuneSettings(**{"force_weight": 0} | weights)
    parts = model, windows, windows, surrogate, "", hidden, hidden, settings
    return fine_tuning.FineTuning(*parts).loss(windows.starts), model, surrogate


def force_loss(q, f):
    return (loss(q, f, force_weight=1)[0] - loss(q, f)[0]).item()


@pytest.fixture
def samples():
    random = torch.Generator().manual_seed(0)
    return {name: torch.randn(16, n, generator=random) for name, n in {"q": 2, "f": 3}.items()}


def test_the_force_loss_reads_exactly_the_causal_samples(samples):
    def read(name):
        def with_changed(at):
            changed = samples[name].clone()
            changed[at] += 2
            return force_loss(**samples | {name: changed})

        return [at for at in range(16) if abs(with_changed(at) - force_loss(**samples)) > 2e-6]

    assert read("q") == [*range(S + 1, S + L)]  # never the measured q[s+L]
    assert read("f") == [*range(S, S + L), S + L + 1]


@pytest.mark.parametrize("layers", [1, 2])
def test_loss_and_gradient_are_those_of_the_whole_shifted_window(samples, layers):
    q, f = samples.values()
    ours, model, surrogate = loss(q, f, layers, force_weight=3, smoothness_weight=0.5)
    history = f[None, S : S + L]
    state = model(history)
    force = surrogate(torch.cat([q[None, S + 1 : S + L], state], dim=1)) - f[S + L + 1]
    bend = state - 2 * q[S + L - 1] + q[S + L - 2]
    plain = model.loss(history, q[None, None, S + L])
    plain = plain + 3 * force.square().mean() + 0.5 * bend.square().mean()
    torch.testing.assert_close(ours, plain)
    weights = list(model.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(each, weights) for each in (ours, plain)))


def open_sweep(data, out):
    budget = {"train.max_steps": 8, "train.batch_size": 8, "train.validations": 2}
    return Sweep(
        data=[data], protocol="quick", overrides={"history": 24, **budget}, plugins=(),
        compute=Compute("cpu", workers=0), out=out, command="bench consistency",
    )  # fmt: skip


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with open_sweep(simulated_arrays(), tmp_path_factory.mktemp("consistency")) as sweep:
        study = ConsistencyStudy.of(sweep, [1, 2], [NEGLIGIBLE], [])
        return sweep, study, Studies({}, study).run(sweep)


@pytest.fixture
def job(finished):
    _, study, findings = finished
    return next(each for each in study.ready(findings.results) if each.label == study.principal)


def started(sweep, job):
    return start(job, sweep.dataset.prepare(job.spec.split), "cpu")


def changed(before, model):
    return {name for name, now in weights_of(model).items() if not now.equal(before[name])}


def test_stage_one_trains_the_spectral_path_and_stage_two_all_but_the_surrogate(finished, job):
    sweep, _, findings = finished
    pretrained, surrogate = (
        weights_of(load_model(findings.results.runs[name])) for name in job.spec.parents
    )
    forecaster, objective = started(sweep, job)
    training = forecaster.begin(objective).training
    training.train_until(2)  # a quarter of the steps
    assert changed(pretrained, training.model) == {
        name for name in pretrained if not name.startswith("temporal.")
    }
    training.train_until(3)
    assert changed(pretrained, training.model) == set(pretrained)
    training.train_until(8)
    assert not changed(surrogate, objective.surrogate)
    assert not changed(pretrained, started(sweep, job)[0].model)  # the next start is the same


def test_a_surrogate_that_changes_fails_the_run(finished, job):
    forecaster, objective = started(finished[0], job)
    next(objective.surrogate.parameters()).add_(1e-3)
    with pytest.raises(RuntimeError, match="surrogate changed"):
        forecaster.fit(objective, None, inf)


def test_a_damaged_surrogate_is_never_used(finished, tmp_path):
    _, study, findings = finished
    name = study.seeds[0].surrogate.spec.name
    run = findings.results.runs[name]
    weights = (run.folder / "weights.safetensors").read_bytes()
    (tmp_path / "weights.safetensors").write_bytes(weights[:-1] + bytes([weights[-1] ^ 1]))
    runs = findings.results.runs | {name: replace(run, folder=tmp_path)}
    with pytest.raises(ValueError, match="checksum"):
        study.ready(replace(findings.results, runs=runs))


@pytest.mark.parametrize("pause", [1, 3], ids=["stage one", "stage two"])
def test_pausing_changes_nothing(finished, job, pause):
    sweep, study, findings = finished
    forecaster, objective = started(sweep, job)
    for _ in range(pause):  # with no time, each call takes one step
        paused = forecaster.fit(objective, None, seconds=0)
    started(sweep, study.ready(findings.results)[-1])  # another seed takes this worker meanwhile
    resumed, objective = started(sweep, job)
    resumed.fit(objective, paused.checkpoint, inf)
    stored = load_model(findings.results.runs[job.spec.name])
    assert not changed(weights_of(stored), resumed.model)


def test_the_control_differs_in_the_force_weight_alone(finished):
    _, study, findings = finished
    for runs_of_seed in study.seeds:
        control, negligible, principal = (each.spec for each in runs_of_seed.fine_tuned)
        assert control.objective["force_weight"] == 0
        assert principal == control.changed(objective=control.objective | {"force_weight": 0.05})
        assert runs_of_seed.surrogate.spec.seed == runs_of_seed.pretrained.spec.seed == control.seed
        assert control.parents[1] == runs_of_seed.surrogate.spec.name
        # The same batches, dropout and checkpoint: only a weight that counts changes a bit.
        first, second, third = (
            findings.results.runs[each.name].record.files["weights.safetensors"]
            for each in (control, negligible, principal)
        )
        assert first == second != third


def test_the_oracle_equals_the_surrogates_own_error(finished):
    assert oracle(finished[2]).holds


@pytest.mark.parametrize("shift", [-1, 1])
@pytest.mark.parametrize("shifted", ["lead_in", "next_loads"])
def test_an_off_by_one_shift_fails_the_oracle(finished, monkeypatch, shifted, shift):
    sweep, study, findings = finished

    def lead_in(windows, starts):
        return gather(windows.targets, starts, windows.history - 1, offset=1 + shift)

    def next_loads(windows, starts):
        return windows.inputs.roll(-shift, 0)[starts + windows.history + 1, None]

    if shifted == "lead_in":
        monkeypatch.setattr(fine_tuning, "lead_in", lead_in)
    else:
        monkeypatch.setattr(force_scoring, "next_loads", next_loads)
    scoring = force_scoring.ForceScoring(
        sweep.dataset, study.seeds[0].pretrained.spec, findings.results
    )
    names = [runs_of_seed.surrogate.spec.name for runs_of_seed in study.seeds]
    with torch.no_grad():
        wrong = {name: scoring.score("surrogate", name, [name]) for name in names}
    forces = replace(findings.forces, errors=findings.forces.errors | {"surrogate": wrong})
    assert oracle(replace(findings, forces=forces)).holds is False


def test_each_learned_scorer_is_the_forward_model_that_it_names(finished):
    sweep, study, findings = finished
    runs_of_seed, other = study.seeds
    test = sweep.dataset.prepare(sweep.dataset.splits[0]).test
    (q, f), starts = torch.tensor(test.samples).split([3, 5], dim=1), test.starts(26)
    tuned = runs_of_seed.fine_tuned[-1].spec.name
    scorers = {
        "surrogate": runs_of_seed.surrogate,
        "other-seeds": other.surrogate,
        "tcn": runs_of_seed.tcn,
    }
    with torch.no_grad():
        states = load_model(findings.results.runs[tuned])(
            torch.stack([f[s : s + 24] for s in starts])
        )
        windows = torch.cat([torch.stack([q[s + 1 : s + 24] for s in starts]), states], dim=1)
        for name, scorer in scorers.items():
            loads = load_model(findings.results.runs[scorer.spec.name])(windows)[:, 0]
            found = findings.forces.errors[name][tuned].scores
            assert found.windows == len(starts)
            expected = (loads - f[starts + 25]).square().mean().item()
            assert found.overall.mse == pytest.approx(expected, rel=1e-5)


def test_under_physics_the_oracle_scores_the_sensor_noise_and_no_model_does(finished):
    *models, measured = (each.values("mse") for each in finished[2].rows("physics"))
    assert measured == pytest.approx([NOISE_SHARE] * 2, rel=0.3)
    assert np.min(models) > 10 * NOISE_SHARE


def test_physics_scores_only_loads_that_it_made():
    def follows(arrays):
        return force_scoring.follows_the_simulator(load_data(arrays), ["0", "1"])

    arrays = simulated_arrays()
    assert follows(arrays)
    assert not follows(arrays | {"simulated": False})
    assert not follows(arrays | {"rate_hz": 50})
    assert not follows(arrays | {"loads": np.roll(arrays["loads"], 3, axis=1)})
    assert not follows(rig_arrays() | {"simulated": True, "rate_hz": 25})

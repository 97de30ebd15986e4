"""Synthetic results, with errors that vary by model, seed and episode as real ones do."""

import zlib
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from flapbench.benchmark.store.folder import Store
from flapbench.benchmark.store.runs import Finished
from flapbench.protocols import metrics
from flapbench.protocols import record as r

START = datetime(2026, 1, 1, tzinfo=UTC)
MACHINE = r.Machine(
    device="cpu", processor="Test CPU", system="Linux", threads=1, workers=2, libraries={"a": "1"}
)
DATA = r.DataInfo(
    name="simulated",
    fingerprint="f",
    kind="simulated",
    kinematics=[r.Channel(name=name, unit="rad") for name in ("stroke", "deviation", "pitch")],
    loads=[r.Channel(name=f"F{axis}", unit="N") for axis in "xy"]
    + [r.Channel(name=f"M{axis}", unit="N·mm") for axis in "xyz"],
    rate_hz=25,
)
LEVELS = {
    "GRU": 0.080, "BCS-GRU": 0.076, "Seq2Seq": 0.11, "Seq2Seq+ASL": 0.10, "TCN": 0.13,
    "TimesNet": 0.15, "iTransformer": 0.22, "PatchTST": 0.4, "DLinear": 0.62, "NLinear": 0.66,
    "Mean": 1.0, "Ridge": 0.5, "my-model": 0.18, "gru-wide": 0.07,
}  # fmt: skip
HOSTILE = [
    "a_b&c%", "[x]#1$", "*star^~", "<script>window.hit=1</script>", "=cmd|'/C calc'!A0",
    "two\nlines\x1b[31m", "翼 µ Ωλ é ą", "\\input{x}}", "$\\frac$ `q` --",
]  # fmt: skip


def errors(mse):
    return {"mse": mse, "mae": 0.7 * mse**0.5, "p95": 2.1 * mse**0.5}


def make_run(
    label="GRU", task="inverse", horizon=32, seed=1, *,
    level=None, episodes=8, data=DATA, steps=600, width=64, study="benchmark", day=0, noise=0.03,
    gain=1.02,
):  # fmt: skip
    random = np.random.default_rng([zlib.crc32(label.casefold().encode()), horizon, seed, width])
    shared = np.random.default_rng(0)
    windows = shared.integers(50, 200, episodes)
    level = LEVELS.get(label, 0.2) if level is None else level
    mse = level * (horizon / 32) ** 0.3 * shared.lognormal(0, 0.5, episodes)
    mse *= random.lognormal(0, noise) * random.lognormal(0, 3 * noise, episodes)
    by_episode = [errors(each) for each in mse]
    overall = {k: np.average([e[k] for e in by_episode], weights=windows) for k in errors(0)}
    channels = len(data.kinematics if task.startswith("inverse") else data.loads)
    per_channel = [r.Errors(**errors(overall["mse"] * x)) for x in np.linspace(0.5, 1.5, channels)]

    def physical(own):
        shares = enumerate(np.linspace(0.5, 1.5, channels))
        units = [(r.Errors(**errors(own["mse"] * x)).in_units(10.0**-at), at) for at, x in shares]
        return [{"mse": e.mse, "mae": e.mae, "mean": 0, "variance": 100.0**-at} for e, at in units]

    scaler = {"mean": [0], "std": [1]}
    ids = [str(each) for each in range(episodes)]
    trained = label not in ("Mean", "Ridge")
    record = r.Record(
        data=data, split=r.Split(train=["t"], validation=["v"], test=ids), history=256,
        train=r.TrainSettings(max_steps=steps, learning_rate=1e-3), trainer_revision=1,
        model=label.lower().replace("+", "-"), model_revision="1", hyperparameters={"width": width},
        task=task, horizon=horizon, seed=seed, label=label, study=study, plugin=None,
        protocol="quick" if steps == 600 else "long",
        scalers={"kinematics": scaler, "loads": scaler}, parameters=1000 * width,
        steps=steps * trained, selected_step=steps * trained, train_windows=64 * steps,
        still_improving=label in ("GRU", "TCN"), train_seconds=3.0, validation_loss=overall["mse"],
        metrics=r.Scores(
            windows=windows.sum(), overall=overall, per_channel=per_channel,
            per_channel_physical=[each.in_units(10.0**-at) for at, each in enumerate(per_channel)],
            per_step=[errors(overall["mse"] * x) for x in np.linspace(0.6, 1.4, horizon)],
        ),
        machine=MACHINE, finished=START + timedelta(day), files={},
    )  # fmt: skip
    measured = np.sin(np.arange(96)[:, None] / 5 + np.arange(channels))
    predicted = measured * (1 - level / 2) + random.normal(0, level / 2, measured.shape)
    points = range(steps // 6, steps + 1, steps // 6) if trained else [0]
    details = r.Details(
        curve=[
            r.CurvePoint(
                step=at,
                train_loss=None,
                validation_loss=overall["mse"] * (gain if trained and 2 * at <= steps else 1),
            )
            for at in points
        ],
        episodes=[
            r.EpisodeErrors(episode=name, windows=count, channels=physical(each), **each)
            for name, count, each in zip(ids, windows, by_episode, strict=True)
        ],
        example=r.Example(
            episode="0", start=256, measured=measured.tolist(), predicted=predicted.tolist()
        ),
    )
    return r.Run(Path(record.name), record, details)


def scored_run(missed, measured, fold=None, folds=None, label="GRU", **options):
    """Its test errors are `missed`: by episode, (windows, steps, channels) like `measured`."""
    horizon, std = next(iter(missed.values())).shape[1], [2.0, 0.5, 4.0]
    run = make_run(label, horizon=horizon, **options)
    scaled = (np.concatenate(list(missed.values())) / std).astype(np.float32)
    moments = [np.stack([measured[id].mean((0, 1)), measured[id].var((0, 1))]) for id in missed]
    counts = {id: len(each) for id, each in missed.items()}
    record = run.record.changed(
        fold=None if fold is None else r.Fold(index=fold, count=folds, splits="s"),
        metrics=metrics.score(scaled, std),
    )
    details = {
        "episodes": metrics.score_episodes(scaled, counts, std, moments),
        "quantiles": metrics.quantiles(scaled),
    }
    return r.Run(Path(record.name), record, run.details.model_copy(update=details))


def fold_runs(label, mse, folds=5, **options):
    """One seed's folds. Episode `i` is in fold `i % folds`, and has about the error `mse[i]`."""
    noise = np.random.default_rng(0).normal(size=(20, 2, 3))
    measured = {f"e{at}": noise * [2.0, 0.5, 4.0] for at in range(len(mse))}
    missed = [
        (id, each * error**0.5) for (id, each), error in zip(measured.items(), mse, strict=True)
    ]
    return [
        scored_run(dict(missed[fold::folds]), measured, fold, folds, label, **options)
        for fold in range(folds)
    ]


def with_free_run(run, rmse, blew_up=()):
    """`rmse` is by episode, and the same in every channel."""
    channels = len(run.record.task.targets(run.record.data))
    episodes = [
        r.FreeRunErrors(episode=id, samples=100, channels=(), blew_up_at=7)
        if id in blew_up
        else r.FreeRunErrors(
            episode=id,
            samples=100,
            channels=[{"mse": each**2, "mae": each, "mean": 0, "variance": 1}] * channels,
        )
        for id, each in rmse.items()
    ]
    example = run.details.example
    if example.episode in blew_up:
        predicted = np.array(example.predicted[:30]) * 1.25 ** np.arange(30)[:, None]
        cut = {"measured": example.measured[:30], "predicted": predicted.tolist()}
        example = r.Example(**dict(example) | cut)
    free = r.FreeRun(initial=50, episodes=episodes, example=example)
    return replace(run, details=run.details.model_copy(update={"free_run": free}))


def sweep(labels=("GRU", "TCN"), tasks=("inverse",), horizons=(32,), seeds=(1, 2, 3), **options):
    return [
        make_run(label, task, horizon, seed, **options)
        for label in labels
        for task in tasks
        for horizon in horizons
        for seed in seeds
    ]


def results_of(*sweeps, failed=(), damaged=(), missing=(), latencies=()):
    """Each sweep is a plan, a day after the one before."""
    plans = [
        r.Plan(
            created=START + timedelta(day),
            command=f"bench run --models {runs[0].record.model}",
            data=runs[0].record.data,
            protocol=runs[0].record.protocol,
            runs=[r.Planned.of(run.record, run.record.label, run.record.study) for run in runs],
        )
        for day, runs in enumerate(sweeps)
    ]
    absent = [*failed, *damaged, *missing]
    return r.Results(
        runs={run.record.name: run for runs in sweeps for run in runs if run not in absent},
        plans=tuple(plans),
        failures={
            name: r.Failure(run=name, failed=START, cause="the loss became NaN", traceback="")
            for name in (run.record.name for run in failed)
        },
        damaged={run.record.name: "a checksum differs" for run in damaged},
        latencies=tuple(latencies),
    )


def with_copied(results, runs):
    return replace(results, runs=results.runs | {run.record.name: run for run in runs})


def latency_of(runs, noisy=()):
    """The first model is the fastest and the baseline."""
    records = {(run.record.label, run.record.task, run.record.horizon): run.record for run in runs}
    labels = list(dict.fromkeys(label for label, _, _ in records))
    timings = [
        r.Timing(
            label=label, variant=record.variant, task=task, horizon=horizon, path=path,
            parameters=record.parameters, median_ms=ms, p95_ms=1.2 * ms, p99_ms=1.5 * ms,
            windows_per_second=2e4 / ms, peak_mib=40, ratio=ratio,
            interval=(0.97 * ratio, 1.03 * ratio), noisy=label in noisy,
        )
        for (label, task, horizon), record in records.items()
        for ratio in [1.4 ** labels.index(label)]
        for path, ms in [("stock", 0.5 * ratio), ("fused", 0.1 * ratio)]
        if path == "stock" or "GRU" in label
    ]  # fmt: skip
    return r.Latency(
        measured=START, machine=MACHINE, history=256, kinematics=3, loads=5,
        baseline=labels[0], timings=timings,
    )  # fmt: skip


def hostile_results():
    channels = [r.Channel(name=name, unit=name) for name in HOSTILE]
    data = DATA.model_copy(
        update={
            "name": "".join(HOSTILE),
            "kinematics": tuple(channels[:3]),
            "loads": tuple(channels[3:8]),
            "tags": {HOSTILE[0]: dict(zip("012", HOSTILE[1:], strict=False))},
        }
    )
    runs = sweep(HOSTILE, seeds=(1, 2), data=data, episodes=3)
    return results_of(runs, failed=runs[-1:], latencies=[latency_of(runs)])


def save(results, folder):
    store = Store(folder)
    for run in results.runs.values():
        store.add(Finished(run.record, run.details, {}))
    for plan in results.plans:
        store.add_plan(plan)
    for failure in results.failures.values():
        store.add_failure(failure)
    for latency in results.latencies:
        store.add_latency(latency)
    return folder


def texts(table):
    return [[cell.text + cell.mark for cell in row] for row in table.rows]

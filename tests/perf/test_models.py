"""Each model against its plain twin, on one thread."""

from functools import cache, partial
from timeit import repeat

import loky
import numpy as np
import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from flapbench.benchmark import load
from flapbench.benchmark.executors.local import worker_environment
from flapbench.benchmark.training.objective import errors
from flapbench.benchmark.training.setup import arithmetic
from flapbench.models import PAPER_MODELS
from flapbench.models.kernels.timesnet import ordered_matmul
from flapbench.models.registry import adapters
from tests.support import run_tiny

from . import rivals, sheet
from .rivals import race, repeated, wing

# Of training at H = 32 on a CPU, in the order of PAPER_MODELS.
FLOORS = dict(zip(PAPER_MODELS, (3.5, 3.5, 6, 6, 6, 2, 1.5, 2, 4, 4), strict=True))
GPU_FLOOR, EVALUATION_FLOOR, PREDICT_FLOORS = 2, 3, {"gru": 5, "bcs-gru": 5}
DEVICES = ["cpu", "cuda:0"] if torch.cuda.is_available() else ["cpu"]
HORIZONS = (1, 32)
SIZES = [(model, "history", size) for model in PAPER_MODELS for size in (100, 512)]
SIZES += [(model, "channels", size) for model in PAPER_MODELS for size in (1, 12)]
SIZES += [(model, "width", size) for model in ("gru", "bcs-gru") for size in (48, 128)]

each_model = pytest.mark.parametrize("model", PAPER_MODELS)
each_horizon = pytest.mark.parametrize("horizon", HORIZONS, ids="h{}".format)
each_device = pytest.mark.parametrize("device", DEVICES)
default_ratios = {}


def rates(windows, seconds):
    ours, plain = seconds
    return {"Ours": windows / ours, "Plain": windows / plain, "Ratio": plain / ours}


def race_training(benchmark, training, plain, device="cpu"):
    batch = training.batch_size
    steps = rivals.plain_steps(plain, training.objective.train, batch, device)
    with arithmetic(device, threads=1):
        return rates(batch, race(benchmark, rivals.our_steps(training), steps))


def _best_product_rate(size=512):
    """The fastest of torch's BLAS, NumPy's and our own product."""
    a, b = torch.randn(2, size, size)
    products = [partial(torch.mm, a, b), partial(np.dot, a.numpy(), b.numpy())]
    products.append(partial(ordered_matmul, a, b.view(-1, size, 64)))
    return 2 * size**3 / min(min(repeat(each, number=1, repeat=100)) for each in products)


@cache
def matrix_rate():
    """Of one thread, in float32 operations a second."""
    with loky.ProcessPoolExecutor(1, env=worker_environment(1)) as pool:  # NumPy's threads too
        rate = pool.submit(_best_product_rate).result()
    sheet.notes["share"] = (
        f"Share: the plain model's matrix operations per window times our rate, over the "
        f"{rate / 1e9:.0f} GFLOP/s of a large product. It can exceed 100% where ours skips work."
    )
    return rate


def operations_per_window(plain, windows):
    # The counter does not see into the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        rivals.plain_loss(plain, *windows.batch(windows.starts[:2])).backward()
    return counter.get_total_flops() / 2


@each_model
@pytest.mark.parametrize("batch", [64, 512], ids="b{}".format)
@each_horizon
@each_device
def test_training(benchmark, model, batch, horizon, device):
    training, plain = rivals.set_up(model, horizon, wing(), {"train.batch_size": batch}, device)
    row = {"Model": adapters[model].title} | race_training(benchmark, training, plain, device)
    if device == "cpu":
        operations = operations_per_window(plain, training.objective.train)
        row["Share"] = f"{row['Ours'] * operations / matrix_rate():.0%}"
    if (batch, horizon, device) == (64, 32, "cpu"):
        default_ratios[model] = row["Ratio"]
    floor = None if horizon != 32 else FLOORS[model] if device == "cpu" else GPU_FLOOR
    sheet.record(f"Training, batch {batch}, H = {horizon}, {device} (windows/s)", row, floor)


@each_model
@each_horizon
@each_device
def test_evaluation(benchmark, model, horizon, device):
    training, plain = rivals.set_up(model, horizon, wing(), {}, device)
    windows = training.objective.validation.subsample(256)
    ours = repeated(errors, training.model, windows)
    with arithmetic(device, threads=1):
        seconds = race(benchmark, ours, repeated(rivals.plain_errors, plain, windows, device))
    row = {"Model": adapters[model].title, "H": horizon} | rates(len(windows), seconds)
    sheet.record(f"Evaluation, {device} (windows/s)", row)


def test_evaluation_on_average():
    title = "Evaluation, cpu (windows/s)"
    if len(sheet.rows.get(title, ())) < len(PAPER_MODELS) * len(HORIZONS):
        pytest.skip("needs the evaluation of every model")
    row = {"Device": "cpu", "Ratio": sheet.mean_ratio(title)}
    sheet.record("Evaluation, geometric mean", row, EVALUATION_FLOOR)


@each_model
@each_horizon
def test_batch_one(benchmark, model, horizon, tmp_path):
    data, settings = wing(episodes=10), {"history": 256, "train.max_steps": 1}
    (run,) = run_tiny(tmp_path, model, settings, data=data, horizons=horizon)
    trained, plain = load(run.folder), rivals.plain_model(run.record).eval()
    window = data["loads"][:1, :256]
    scaled = torch.from_numpy(trained.scalers[0].scale(window))
    plain_rival = torch.inference_mode()(repeated(plain, scaled))
    seconds = race(benchmark, repeated(trained.predict, window), plain_rival)
    row = {"Model": adapters[model].title, "H": horizon} | rates(1, seconds)
    title = "Batch one, `load(run).predict` against plain's forward pass (windows/s)"
    sheet.record(title, row, PREDICT_FLOORS.get(model))


@pytest.mark.parametrize(("model", "kind", "size"), SIZES)
def test_untuned_size(benchmark, model, kind, size):
    data = wing(size, size) if kind == "channels" else wing(joined=2 if size > 256 else 1)
    overrides = {"history": {"history": size}, "width": {f"models.{model}.width": size}}
    training, plain = rivals.set_up(model, 32, data, overrides.get(kind, {}))
    row = {"Model": adapters[model].title, "Size": f"{kind} {size}"}
    row |= race_training(benchmark, training, plain)
    row["Of the default's"] = row["Within a third"] = ""
    if model in default_ratios:
        share = row["Of the default's"] = row["Ratio"] / default_ratios[model]
        row["Within a third"] = "NO" if share < 2 / 3 else "yes" if share <= 4 / 3 else "above"
    sheet.record("Training at other sizes, batch 64, H = 32, cpu (windows/s)", row)

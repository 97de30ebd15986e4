"""Which devices the workers and `bench latency` get."""

import pytest
import torch

from flapbench.benchmark.executors import Compute
from tests.support import HERE, ONE_CELL


def test_slots_follow_cores_threads_and_gpus(monkeypatch):
    def devices(compute, gpus):
        return [slot.device for slot in compute.slots(8, gpus)]

    assert devices(Compute(threads=3), []) == ["cpu"] * 2
    assert devices(Compute(device="cpu", workers=3), [0, 1]) == ["cpu"] * 3
    monkeypatch.delenv("FLAPBENCH_GPU_KERNELS", raising=False)
    assert devices(Compute(), [0, 2]) == ["cuda:0", "cuda:2"]
    monkeypatch.setenv("FLAPBENCH_GPU_KERNELS", "1")
    assert devices(Compute(), [0, 2]) == ["cuda:0", "cuda:2"] * 3
    assert devices(Compute(workers=1), [1]) == ["cuda:1"]


def pretend(monkeypatch, driver_works, built_for, capabilities):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: driver_works)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built_for)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)


@pytest.mark.parametrize(
    ("driver_works", "built_for", "capabilities", "usable"),
    [
        (False, [], [(9, 0)], []),
        (True, ["sm_100", "sm_75", "sm_90a", "compute_120"], [(6, 1), (7, 5), (12, 0)], [1, 2]),
        (True, ["gfx90a"], [(9, 0)], [0]),
    ],
)
def test_usable_gpus(monkeypatch, driver_works, built_for, capabilities, usable):
    pretend(monkeypatch, driver_works, built_for, capabilities)
    assert Compute().usable_gpus() == usable
    assert Compute(device="cpu").usable_gpus() == []


def test_latency_leaves_out_a_gpu_that_torch_cannot_use(bench, folder, monkeypatch):
    assert bench("run", "--models", "mean", "--seeds", 1, *ONE_CELL, *HERE).code == 0
    pretend(monkeypatch, False, [], [(9, 0)])
    assert bench("latency", "--baseline", "mean", "--paths", "stock").code == 0
    refused = bench("latency", "--device", "cuda")
    assert refused.code != 0 and "no GPU that torch can use" in refused.err

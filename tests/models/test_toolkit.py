"""The pieces that all CPU kernels are built from."""

import os
import subprocess
import sys
from itertools import product

import numba
import numpy as np
import pytest
import torch
from scipy.special import expit

from flapbench.models import stock_torch
from flapbench.models.kernels.core import scalar
from flapbench.models.kernels.core.dispatch import fused_on_cpu, gpu_kernels_enabled
from flapbench.models.kernels.core.jit import buffer
from flapbench.models.kernels.core.matmul import add_matmul, matmul
from flapbench.models.kernels.core.threads import across_threads
from tests.support import REPOSITORY


@numba.njit
def multiply_inside(a, b, out, summed):
    matmul(a.T, b, out[1:-1, 1:-1])
    add_matmul(a.T, b, summed[1:-1, 1:-1])


@numba.njit
def apply_scalars(x, out):
    for i in range(len(x)):
        out[0, i], out[1, i], out[2, i] = scalar.exp(x[i]), scalar.sigmoid(x[i]), scalar.tanh(x[i])


def test_products_of_every_block_shape_are_right_and_stay_inside():
    random = np.random.default_rng(0)
    for rows, depth, columns in product(
        range(1, 19), (0, 1, 7), (1, 8, 15, 16, 41, 57, 64, 99, 179)
    ):
        a, b = (random.normal(size=(depth, n)).astype(np.float32) for n in (rows, columns))
        out, summed = np.ones((2, rows + 2, columns + 2), np.float32)
        multiply_inside(a, b, out, summed)
        np.testing.assert_allclose(out, np.pad(a.T @ b, 1, constant_values=1), atol=1e-5)
        np.testing.assert_allclose(summed, np.pad(a.T @ b, 1) + 1, atol=1e-5)


def test_products_are_right_on_a_cpu_with_narrower_vectors():
    test = test_products_of_every_block_shape_are_right_and_stay_inside.__name__
    command = [sys.executable, "-c", f"import {__name__} as tests; tests.{test}()"]
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    subprocess.run(command, env=environment, cwd=REPOSITORY, check=True)


def test_scalar_functions_are_accurate_saturate_and_keep_nan():
    x = np.append(np.linspace(-20, 20, 4001), [-1e30, np.inf, np.nan]).astype(np.float32)
    out, exact = np.empty((3, len(x)), np.float32), x.astype(float)
    apply_scalars(x, out)
    np.testing.assert_allclose(out[0], np.exp(exact.clip(-80, 80)), rtol=4e-6)
    np.testing.assert_allclose(out[1:], [expit(exact), np.tanh(exact)], atol=3e-7, rtol=0)


def test_a_buffer_is_recycled_only_once_nothing_refers_to_it():
    first = buffer(600, 1000)
    address, view = first.ctypes.data, torch.from_numpy(first[5:])[3]
    del first
    second = buffer(600, 1000)
    assert second.ctypes.data != address
    del view
    assert buffer(600, 1000).ctypes.data == address
    assert address % 64 == buffer(3).ctypes.data % 64 == 0


@pytest.mark.parametrize(("threads", "count"), [(1, 5), (3, 10), (4, 2), (2, 0)])
def test_threads_cover_the_work_once_and_in_order(monkeypatch, threads, count):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    shares = across_threads(lambda share: range(count)[share], count)
    assert [index for share in shares for index in share] == list(range(count))
    assert len(shares) == max(1, min(threads, count))


def test_kernels_take_float32_unless_stock_torch_is_asked_for():
    x = torch.zeros(1)
    with stock_torch():
        assert not fused_on_cpu(x)
    assert fused_on_cpu(x)
    assert not fused_on_cpu(x.double())


def test_gpu_kernels_are_off_until_asked_for(monkeypatch):
    monkeypatch.delenv("FLAPBENCH_GPU_KERNELS", raising=False)
    assert not gpu_kernels_enabled()
    monkeypatch.setenv("FLAPBENCH_GPU_KERNELS", "1")
    assert gpu_kernels_enabled()

"""The pieces that all CPU kernels are built from."""

import re
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import torch
from scipy.special import erf, expit

from flapbench.models import stock_torch
from flapbench.models.kernels.core import functions
from flapbench.models.kernels.core.compiler import (
    Array,
    Batch,
    Part,
    Series,
    Sum,
    blocks,
    kernel,
    loop,
    machine,
)
from flapbench.models.kernels.core.dispatch import fused_on_cpu
from flapbench.models.kernels.core.matmul import add_matmul, matmul, transposed
from flapbench.models.kernels.core.memory import buffer, slots, tiles
from tests.support import REPOSITORY


@kernel
def multiply_inside(part: Part, a: Series[Array], b: Batch[Array], outs: Batch[tuple]) -> None:
    inside = slice(1, 1 + a.shape[1]), slice(1, 1 + b.shape[1])
    matmul(a.T, b, outs[0][inside])
    add_matmul(a.T, b, outs[1][inside])


@pytest.mark.parametrize("columns", [1, 16, 41, 99, 200])
def test_products_of_every_block_shape_are_right_and_stay_inside(columns):
    torch.manual_seed(0)
    for rows, depth in product(range(1, 19), (0, 1, 7)):
        a, b = torch.randn(depth, rows), torch.randn(depth, columns)
        out, summed = torch.ones(2, rows + 2, columns + 2)
        multiply_inside(1, a, b, (out, summed))
        np.testing.assert_allclose(out, np.pad(a.T @ b, 1, constant_values=1), atol=1e-5)
        np.testing.assert_allclose(summed, np.pad(a.T @ b, 1) + 1, atol=1e-5)


@kernel
def transpose(part: Part, a: Array, out: Array) -> None:
    transposed(a, out)


def test_a_transpose_is_exact_at_ragged_edges():
    a, out = torch.randn(35, 19), torch.empty(19, 35)
    transpose(1, a, out)
    assert torch.equal(out, a.T)


@pytest.mark.parametrize(
    ("a", "message"),
    [
        (torch.ones(3, 3), "Expected a size of 2, but got 3"),
        (torch.ones(3, 2).double(), "Expected float32 on the CPU"),
        (torch.ones(3, 2, device="meta"), "Expected float32 on the CPU"),
    ],
)
def test_a_tensor_that_a_kernel_would_misread_is_refused(a, message):
    with pytest.raises(RuntimeError, match=message):
        transpose(1, a, torch.empty(2, 3))


@kernel
def apply_functions(part: Part, x: Array, out: Array) -> None:
    for j in blocks(x):
        results = functions.exp(x[j]), functions.sigmoid(x[j]), functions.tanh(x[j])
        for row, each in enumerate((*results, functions.gelu(x[j])[0])):
            out[row, j] = each


def test_functions_are_accurate_saturate_and_keep_nan():
    x = torch.cat([torch.linspace(-20, 20, 4001), torch.tensor([-1e30, np.inf, np.nan])])
    out, exact = torch.empty(4, len(x)), x.double().numpy()
    apply_functions(1, x, out)
    np.testing.assert_allclose(out[0], np.exp(exact.clip(-80, 80)), rtol=4e-6)
    np.testing.assert_allclose(out[1:3], [expit(exact), np.tanh(exact)], atol=3e-7, rtol=0)
    gelu = exact * (1 + erf(exact / 2**0.5)) / 2
    np.testing.assert_allclose(
        np.delete(out[3].numpy(), -3), np.delete(gelu, -3), atol=5e-7, rtol=2e-7
    )


@kernel
def total_rows(part: Part, x: Array, out: Array) -> None:
    for rows, total in functions.row_totals(x, lambda i, j: x[i, j] + 1.0):
        out[rows] = total


def test_row_totals_are_exact_at_ragged_edges():
    x, out = torch.randint(99, (35, 70)).float(), torch.empty(35)
    total_rows(1, x, out)
    assert torch.equal(out, (x + 1).sum(1))


def test_a_buffer_is_recycled_only_once_nothing_refers_to_it():
    first = buffer(600, 1000)
    address, view = first.data_ptr(), first[5:][3]
    del first
    second = buffer(600, 1000)
    assert second.data_ptr() != address
    del view
    assert buffer(600, 1000).data_ptr() == address


@kernel
def visit(part: Part, threads: Batch[Array], total: Sum[Array]) -> None:
    for i in loop(part.start, part.stop):
        threads[i] += 1 + part.thread
        total[0] += i


@pytest.mark.parametrize(
    ("threads", "expected"), [(1, [1, 1, 1]), (3, [1, 2, 2, 3, 3]), (4, [1, 2]), (2, [])]
)
def test_threads_cover_the_work_once_and_their_sums_add_up(monkeypatch, threads, expected):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    found, total = torch.zeros(len(expected)), torch.zeros(1)
    visit(len(found), found, total)
    assert found.tolist() == expected
    assert total == sum(range(len(expected)))


@kernel
def note_slots(part: Part, tape: Batch[Array], found: Batch[Array]) -> None:
    for items, slot in tiles(part, 3, found.shape[0], tape):
        found[items.start] = slot


@pytest.mark.parametrize(("taped", "expected"), [(True, [0, 1, 2, 3]), (False, [0, 0, 1, 1])])
def test_two_threads_never_share_a_slot_of_the_tape(monkeypatch, taped, expected):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    found = torch.zeros(11)
    note_slots(4, torch.empty(slots(4, taped)), found)
    assert found[::3].tolist() == expected


def test_the_cache_survives_damage_and_being_unwritable(tmp_path, monkeypatch):
    program = "define void @run(ptr %out, ptr %unused) { store i64 7, ptr %out\nret void }"

    def result(folder):
        monkeypatch.setenv("FLAPBENCH_KERNEL_CACHE", str(folder))
        machine.load.cache_clear()
        out = torch.zeros(1, dtype=torch.int64)
        machine.load(program)(out.data_ptr(), 0)
        return out.item()

    assert result(tmp_path) == 7
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:100])
    assert result(tmp_path) == result(path / "inside a file") == 7
    assert path.read_bytes() == whole
    monkeypatch.setattr(machine, "_CPU", "generic")
    assert result(tmp_path) == 7
    assert len([*tmp_path.iterdir()]) == 2  # another kind of CPU has an entry of its own


def test_kernels_are_right_on_an_older_cpu_and_call_no_library():
    """In a process of its own, since the kind of CPU is read once."""
    command = [sys.executable, "-m", "tests.models.other_cpus"]
    subprocess.run(command, cwd=REPOSITORY, check=True)


def test_kernels_take_float32_unless_stock_torch_is_asked_for():
    x = torch.zeros(1)
    with stock_torch():
        assert not fused_on_cpu(x)
    assert fused_on_cpu(x)
    assert not fused_on_cpu(x.double())


def test_the_example_in_the_manual_runs():
    page = (REPOSITORY / "docs" / "kernels.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {"__name__": "example"})

"""A replay computes what torch does, without calling it."""

import weakref

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from flapbench.models import ModelError
from flapbench.models.kernels import Dropout, Linear
from flapbench.models.kernels.replay import Replay

# Functions of two tensors of one shape, which has three axes.
FUNCTIONS = {
    "sums": lambda a, b: a.add(b[:, :1], alpha=2).sub(b[0], alpha=3).addcmul(a, b, value=0.5) - 1,
    "quotients": lambda a, b: -a / (b.square() + 1).sqrt() * a.abs() / 3,
    "activations": lambda a, b: F.silu(a).tanh() * b.sigmoid().relu() + a.relu(),
    "totals": lambda a, b: a.sum(0) * b.mean((1, -1), keepdim=True) + a.sum() * b.mean(),
    "joins": lambda a, b: torch.cat([a.flip(0, 2), b.roll(1, 1)], 1) * torch.stack([a, b]).mean(),
    "views": lambda a, b: F.pad(a, (2, 1, 1, -1)).unfold(2, 3, 1)[..., 1:].sum() * b[-1],
    "products": lambda a, b: torch.baddbmm(a[:, :, :1], a, b.mT, beta=2, alpha=0.5) @ b,
    "matrices": lambda a, b: F.linear(a[0], b[0], a[0, :, 0]) @ b[0, :, 0] * a[0, 0].dot(b[0, 0]),
    "loss": lambda a, b: F.mse_loss(a, b.detach()) * b,
}
FORWARD_ONLY = {
    "attention": lambda a, b: F.gelu(a).softmax(1) + (50 * b).softmax(-1),
    "norms": lambda a, b: (
        F.layer_norm(a, a.shape[2:], b[0, 0], b[-1, -1]) * torch.linalg.vector_norm(b)
    ),
}


class Counter(TorchDispatchMode):
    calls = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.calls += 1
        return operation(*args, **kwargs or {})


def recorded(work, changing=()):
    replay = Replay(work, changing)
    replay(), replay()
    return replay


@st.composite
def pairs(draw):
    """Each tensor has its own order of axes in memory, and may have gaps."""
    shape = draw(
        st.tuples(*(st.sampled_from(sizes) for sizes in ([1, 3], [1, 5, 18], [2, 17, 70])))
    )

    def tensor():
        order, gap = draw(st.permutations(range(3))), draw(st.sampled_from([1, 1, 2]))
        stored = torch.zeros(*(shape[axis] for axis in order), gap)[..., 0]
        return stored.permute(*map(order.index, range(3)))

    return tensor(), tensor()


@pytest.mark.parametrize("name", [*FUNCTIONS, *FORWARD_ONLY])
@settings(max_examples=4, deadline=None, derandomize=True, database=None)
@given(pairs())
def test_values_and_gradients_are_torchs_whatever_the_layout(name, tensors):
    def work():
        if name in FORWARD_ONLY:
            return FORWARD_ONLY[name](*tensors)
        leaves = [each.detach().requires_grad_() for each in tensors]
        out = FUNCTIONS[name](*leaves)
        gradients = torch.autograd.grad(out.square().sum(), leaves)
        return torch.cat([each.flatten() for each in (out.detach(), *gradients)])

    replay = recorded(work)
    torch.manual_seed(0)
    for each in tensors:
        each.normal_()
    with Counter() as counter:
        found = replay()
    expected = work()
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5 * float(expected.abs().max()))
    assert counter.calls == 0


def test_other_operations_are_left_to_torch():
    x, norm = torch.zeros(6, 4), nn.BatchNorm1d(4).requires_grad_(False)

    def work():
        return norm(x.cumsum(0).sort(1).values.double().sin().float())[torch.arange(3)] * 2

    replay = recorded(work)
    x.copy_(torch.arange(24).view(6, 4) / 7)
    torch.testing.assert_close(replay(), work())
    assert norm.num_batches_tracked == 4


@torch.library.custom_op("tests::relu", mutates_args=())
def namesake(x: torch.Tensor) -> torch.Tensor:
    return x + 1


UNUSUAL = {
    "a sum that starts from a literal": lambda x: torch.tensor(1.0).add_(x.sum() + 1),
    "rows with gaps": lambda x: x.index_select(0, x.argsort(0)[:, 0]),
    "no axes": lambda x: x.index_select(0, x.argmax() % 4) * x.sum().softmax(0),
    "no elements": lambda x: x + x[:, :0] @ x[:0] + x[:0].softmax(0).sum(),
    "no tensors": lambda x: x + torch.add(1, 2),
    "no tensor as the result": lambda x: x * x.is_same_size(x),
    "a negated view": lambda x: torch.fft.rfft(x).conj().imag + 1,
    "another library's operation": namesake,
    "an output that is given": lambda x: torch.add(x, x, out=torch.empty(0)) * 2,
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_unusual_operands(name):
    x = torch.zeros(4, 4)
    replay = recorded(lambda: UNUSUAL[name](x))
    x.normal_(generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(replay(), UNUSUAL[name](x))


def test_a_row_that_does_not_exist_is_nan():
    x, rows = torch.arange(6.0).view(3, 2), torch.tensor([0, 1, 2])
    replay = recorded(lambda: x.index_select(0, rows))
    rows.copy_(torch.tensor([2, 3, -1]))
    expected = torch.tensor([[4, 5], [torch.nan] * 2, [torch.nan] * 2])
    torch.testing.assert_close(replay(), expected, equal_nan=True)


@pytest.mark.parametrize("threads", [1, 2])
def test_recording_and_replaying_give_the_same_bits_and_draw_the_same_masks(threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    model = nn.Sequential(Linear(9, 20), Dropout(0.5), nn.Tanh(), nn.Dropout(0.5), nn.Linear(20, 3))
    x = torch.linspace(-1, 1, 72).view(8, 9)
    replay = Replay(lambda: torch.autograd.grad(model(x).square().mean(), model[0].weight)[0])

    def under(seed):
        torch.manual_seed(seed)
        return replay().clone()

    first, second, other, third = under(1), under(1), under(2), under(1)
    assert torch.equal(first, second) and torch.equal(first, third)
    assert not torch.equal(first, other)


def test_only_what_depends_on_the_changing_tensors_is_computed_again():
    x, weight = torch.ones(3), torch.ones(3)

    def work():
        reused = weight * 2
        early = x * reused
        reused *= 5  # so its first value must be computed again too
        return early + reused + (weight * 100).sum() + (x * x).sum()

    replay = recorded(work, [x])
    x.fill_(2)
    assert replay().tolist() == replay().tolist() == work().tolist()
    weight.fill_(0)
    assert replay().tolist() == [300 + 12] * 3


@pytest.mark.parametrize(
    "work",
    [
        lambda x: x * x.sum().item(),
        lambda x: x * x.tolist()[0],
        lambda x: x * x.numpy().max(),
        lambda x: x * np.asarray(x).max(),
        lambda x: x[x > 0],
        lambda x: (x * 2).resize_(99),
    ],
)
def test_work_that_reads_values_or_moves_memory_is_refused(work):
    with pytest.raises(ModelError, match="not replayable"):
        recorded(lambda: work(torch.ones(3)))


def test_a_result_does_not_keep_the_rest_of_its_recording():
    def work():
        x = torch.ones(100)
        inputs.append(weakref.ref(x.untyped_storage()))
        return x * 2

    inputs = []
    result = recorded(work)()
    assert [each() for each in inputs] == [None, None] and result.sum() == 200

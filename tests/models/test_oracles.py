"""Each model computes the same function as its textbook twin, with derivatives of every kind."""

from contextlib import nullcontext
from importlib import import_module

import pytest
import torch
from torch.autograd import forward_ad, grad

from flapbench.models import PAPER_MODELS, Shape, stock_torch
from flapbench.models.registry import adapters

SMALL = Shape(37, 3, 5, 4)
each_model = pytest.mark.parametrize("name", [*PAPER_MODELS, "flapnet"])


def twins(name, shape):
    """Ours, and the plain model with the same weights in float64."""
    torch.manual_seed(0)
    ours = adapters[name].build(shape, {})
    for each in ours.state_dict().values():  # away from any zero or symmetric start
        each.add_(0.02 * torch.randn_like(each))
    plain = import_module(f"tests.plain.{name.replace('-', '_')}").Plain(shape)
    plain.load_state_dict(ours.state_dict())
    return ours.eval(), plain.double().eval()


def assert_close(found, expected, tolerance=2e-5):
    for key, truth in expected.items():
        if truth is None or found[key] is None:  # a weight that the forecast doesn't use
            assert not any(each is not None and each.any() for each in (truth, found[key])), key
        else:
            assert (found[key] - truth).abs().max() <= tolerance * (0.5 + truth.abs().max()), key


def gradients(total, model, history, **options):
    leaves = {"history": history, **dict(model.named_parameters())}
    leaves = {key: each for key, each in leaves.items() if each.requires_grad}
    found = grad(total, [*leaves.values()], allow_unused=True, **options)
    return dict(zip(leaves, found, strict=True))


def first_order(model, history, weights):
    output = model(history)
    return {"output": output, **gradients((output * weights).sum(), model, history)}


def assert_matches_its_twin(name, shape, batch, path=nullcontext):
    ours, plain = twins(name, shape)
    history = torch.randn(batch, shape.history, shape.inputs, requires_grad=True)
    weights = torch.randn(batch, shape.horizon, shape.outputs)
    expected = first_order(plain, history.double(), weights)
    with path():
        assert_close(first_order(ours, history, weights), expected)
        with torch.no_grad():  # without a tape
            assert_close({"output": ours(history)}, {"output": expected["output"]})


@each_model
@pytest.mark.parametrize(
    ("shape", "batch", "threads", "path"),
    [
        (Shape(256, 5, 32, 3), 4, 1, nullcontext),
        (Shape(101, 12, 1, 1), 3, 1, nullcontext),
        (SMALL, 67, 3, nullcontext),
        (Shape(5, 1, 9, 12), 1, 2, nullcontext),
        (SMALL, 5, 1, stock_torch),
    ],
)
def test_outputs_and_gradients_match(name, shape, batch, threads, path, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    assert_matches_its_twin(name, shape, batch, path)


@each_model
def test_the_kernels_are_what_was_compared(name):
    history = torch.randn(2, 37, 3, requires_grad=True)
    with torch.autograd.profiler.profile() as profile:
        twins(name, SMALL)[0](history)
    assert "FusedOperator" in {each.name for each in profile.function_events}


@each_model
def test_a_frozen_model_gives_the_gradient_of_its_input(name):
    ours, plain = (each.requires_grad_(False) for each in twins(name, SMALL))
    history, weights = torch.randn(3, 37, 3, requires_grad=True), torch.randn(3, 5, 4)
    assert_close(first_order(ours, history, weights), first_order(plain, history.double(), weights))


def second_order(model, history, direction):
    """Hessians times a direction, with respect to the input and the weights."""
    (slope,) = grad(model(history).square().sum(), history, create_graph=True)
    return gradients((slope * direction).sum(), model, history)


@each_model
def test_second_derivatives_match(name):
    ours, plain = twins(name, SMALL)
    history, direction = torch.randn(2, 37, 3, requires_grad=True), torch.randn(2, 37, 3)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        expected = second_order(plain, history.double(), direction)
    assert expected["history"].any()
    assert_close(second_order(ours, history, direction), expected, 1e-4)


@pytest.mark.parametrize("name", ["tcn", "timesnet", "itransformer", "patchtst"])
def test_a_differentiable_gradient_has_the_dropout_of_the_forward_pass(name):
    model, history = twins(name, SMALL)[0].train(), torch.randn(35, 37, 3, requires_grad=True)
    total = model(history).square().sum()
    fused = gradients(total, model, history, retain_graph=True)
    assert_close(gradients(total, model, history, create_graph=True), fused, 1e-4)


@each_model
@pytest.mark.filterwarnings("ignore:There is a performance drop", "ignore:`torch.jit.script`")
def test_every_other_way_to_differentiate_gives_the_jacobian(name):
    ours, plain = twins(name, SMALL)
    history, direction = torch.randn(2, 1, 37, 3)
    jacobian = torch.autograd.functional.jacobian(plain, history.double())
    along = (jacobian * direction).sum((3, 4, 5))
    with torch.no_grad(), forward_ad.dual_level():
        dual = forward_ad.unpack_dual(ours(forward_ad.make_dual(history, direction)))
    found = {
        "batched": torch.autograd.functional.jacobian(ours, history, vectorize=True),
        "jacrev": torch.func.jacrev(ours)(history),
        "jacfwd": torch.func.jacfwd(ours)(history),
    }
    assert_close(found, dict.fromkeys(found, jacobian))
    found = {"dual": dual.tangent, "jvp": torch.func.jvp(ours, (history,), (direction,))[1]}
    assert_close(found, dict.fromkeys(found, along))


@each_model
@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_per_window_gradients_of_the_weights_add_up(name):
    model, history = twins(name, SMALL)[0], torch.randn(2, 37, 3)

    def total(weights, window):
        return torch.func.functional_call(model, weights, window[None]).sum()

    each = torch.vmap(torch.func.grad(total), (None, 0))(dict(model.named_parameters()), history)
    expected = gradients(model(history).sum(), model, history)
    assert_close({key: value.sum(0) for key, value in each.items()}, expected)

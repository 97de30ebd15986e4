"""flapnet, our own model: a linear fit, and two networks that learn what it leaves.

The fast path reads the latest samples one by one: `LinearFit` is solved before the first step, and
`FilterLoop` adds precise nonlinear dynamics. The slow path, a GRU over patches of the whole window,
adds what needs a longer memory or more capacity. With `span=0` it is the whole model.
docs/flapnet.md gives the reasons and the evidence.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..contract import Batches, ModelError, Shape, require_positive
from ..kernels import LayerNorm, Linear
from ..kernels.gru import FusedGRU
from ..registry import register
from .least_squares import LeastSquares


class LinearFit(nn.Module):
    """Ridge regression, which gradient steps then adjust along whitened axes."""

    # The least penalty, as a share of the error left. A fit that explains little may not do so by
    # large weights on faint details, which would fail on any other kind of signal.
    CAUTION = 1e-3

    def __init__(self, features: int, targets: int) -> None:
        super().__init__()
        self.weight = nn.Buffer(torch.zeros(features, targets))
        self.bias = nn.Buffer(torch.zeros(targets))
        self.whitening = nn.Buffer(torch.zeros(features, features))
        self.error = nn.Buffer(torch.ones(()))  # the root mean square that the fit leaves
        self.change = nn.Parameter(torch.zeros(features, targets))

    def initialise(self, rows: Tensor, targets: Tensor) -> None:
        # Windows come in order and overlap, so those that judge the penalty follow after a gap.
        early, late = slice(math.ceil(0.7 * len(rows))), slice(3 * len(rows) // 4, None)
        trial = LeastSquares([(rows[early], targets[early])])
        penalty = trial.best_penalty([(rows[late], targets[late])])
        problem = LeastSquares([(rows, targets)])
        weight, bias = (each.to(rows) for each in problem.solve(penalty))
        error = F.mse_loss(bias.addmm(rows, weight), targets).sqrt().clamp_min(1e-4)
        penalty = max(penalty, self.CAUTION * float(error) ** 2)
        weight, bias = problem.solve(penalty)
        # Axes that the penalty suppresses stay suppressed, those that never varied above all.
        gains = problem.variances.sqrt() / (problem.variances + penalty)
        self.weight.copy_(weight)
        self.bias.copy_(bias)
        self.whitening.copy_(problem.axes * gains * 2 / math.sqrt(len(gains)))
        self.error.copy_(error)

    def forward(self, rows: Tensor, rest: Tensor) -> Tensor:
        """The fit plus the `rest`. All that is learned counts in units of the fit's error."""
        learned = rest.addmm(rows @ self.whitening, self.change)
        return self.bias.addmm(rows, self.weight).addcmul(learned, self.error)


class FilterLoop(nn.Module):
    """Linear filters around a nonlinearity without memory, whose output is also fed back.

    This is the form of most rigs: u = into * x + back * f(u), y = out * f(u). A few passes over the
    whole window solve the loop, in place of one pass for each sample.
    """

    PASSES, UNITS = 3, 8
    LIMIT = 4  # of u, or each pass would square an outlier again

    def __init__(self, shape: Shape, steps: int, signals: int) -> None:
        super().__init__()
        self.horizon, lags = shape.horizon, torch.arange(steps)
        start = torch.randn(signals, shape.inputs, steps) * (-lags / 8).exp()
        self.into = nn.Parameter(start / (2 * math.sqrt(shape.inputs)))
        self.back = nn.Parameter(torch.zeros(signals, steps))
        self.out = nn.Parameter(torch.zeros(signals, shape.outputs, steps + shape.horizon - 1))
        self.factors = nn.Linear(signals, 2 * self.UNITS)
        self.mix = nn.Linear(self.UNITS, signals, bias=False)
        # Taps count for less at longer lags, so that they learn more slowly and add less noise.
        out_lags = torch.arange(steps + shape.horizon - 1) + 1 - max(shape.future, 1)
        self.taper = nn.Buffer((16 + lags).rsqrt(), persistent=False)
        self.out_taper = nn.Buffer((16 + out_lags.abs()).rsqrt(), persistent=False)

    def forward(self, recent: Tensor) -> Tensor:
        """(batch, steps, inputs) -> (batch, horizon * outputs)."""
        driven = recent.flip(1).mT.flatten(1) @ self._matrix(self.into).flatten(1, 2)
        back = self._matrix(self.back).contiguous()
        bent = self._nonlinearity(driven)  # (signals, batch, steps)
        for _ in range(self.PASSES - 1):
            bent = self._nonlinearity(driven.baddbmm(bent, back))
        out = (self.out * self.out_taper).unfold(2, self.horizon, 1).permute(0, 2, 3, 1)
        return (bent @ out.flatten(2)).sum(0)

    def _matrix(self, taps: Tensor) -> Tensor:
        """The causal filter as a matrix, for a signal that has its latest sample first."""
        steps = len(self.taper)
        return F.pad(taps * self.taper, (steps - 1, 0)).unfold(-1, steps, 1)

    def _nonlinearity(self, u: Tensor) -> Tensor:
        """f(u), with the latest sample first."""
        bounded = (u.flatten(1) / self.LIMIT).tanh()
        factors = self.factors.bias[:, None].addmm(
            self.factors.weight, bounded, beta=2, alpha=2 * self.LIMIT
        )
        gate, value = factors.chunk(2)
        return (self.mix.weight / 2 @ (F.silu(gate) * value)).view_as(u).flip(2)


class Components(nn.Module):
    """Whitened principal components. They leave out noise by which a network could memorise."""

    FLOOR = 0.1  # variances below this are not raised to one

    def __init__(self, features: int, count: int) -> None:
        super().__init__()
        self.basis = nn.Buffer(torch.zeros(features, count))

    def initialise(self, patches: Tensor) -> None:
        rows, count = patches.flatten(0, 1).cpu().double(), self.basis.shape[1]
        variances, axes = torch.linalg.eigh(rows.T @ rows / len(rows))
        self.basis.copy_((axes / (variances + self.FLOOR).sqrt())[:, -count:])

    def forward(self, patches: Tensor) -> Tensor:
        return patches @ self.basis


class Bilinear(nn.Module):
    """A residual layer whose only nonlinearity is the product of two linear maps."""

    # Weights this much larger, under a gain that undoes it, learn this much more slowly than the
    # GRU's. At its rate they would be too noisy.
    INERTIA = 4

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = LayerNorm(width)
        self.factors = Linear(width, 2 * width)
        self.mix = Linear(width, width)
        for parameter in (*self.factors.parameters(), self.mix.weight):
            parameter.data *= self.INERTIA

    def forward(self, tokens: Tensor) -> Tensor:
        left, right = self.factors(self.norm(tokens)).chunk(2, -1)
        return tokens.add(self.mix(left * right), alpha=self.INERTIA**-3)


@register(
    "flapnet",
    source="Ours",
    search={
        "patch": [4, 8, 16, 32],
        "components": [8, 12, 16, 24],
        "layers": [1, 2, 3],
        "width": [64, 96, 128],
        "signals": [2, 4],
        "next_patch_weight": (0.1, 3.0),
        "weight_penalty": (1e-5, 1e-3),
    },
    learning_rate=1.5e-2,
    revision=2,
)
class FlapNet(nn.Module):
    def __init__(
        self,
        shape: Shape,
        patch: int | None = None,
        components: int = 12,
        embedding: int = 64,
        layers: int = 3,
        width: int = 96,
        next_patch_weight: float = 1.5,
        weight_penalty: float = 1e-4,
        span: int = 256,
        signals: int = 2,
    ) -> None:
        super().__init__()
        if patch is None:
            patch = min(16, math.ceil(shape.history / 8))
        require_positive(patch=patch, components=components, embedding=embedding)
        require_positive(layers=layers, width=width, signals=signals)
        if not all(each >= 0 for each in (next_patch_weight, weight_penalty, span)):
            raise ModelError("next_patch_weight, weight_penalty and span must be at least 0")
        self.shape, self.span = shape, span
        self.next_patch_weight, self.weight_penalty = next_patch_weight, weight_penalty
        self.patch, self.features = patch, patch * shape.inputs
        targets = shape.horizon * shape.outputs
        # Patches are counted back from the latest sample, and there is always a next one.
        self.padding = max(2, math.ceil(shape.history / patch)) * patch - shape.history
        components = min(max(components, 2 * shape.inputs), self.features)
        self.components = Components(self.features, components)
        self.encoder = nn.Sequential(
            Linear(components, embedding),
            *(Bilinear(embedding) for _ in range(layers)),
            LayerNorm(embedding),
        )
        self.gru = FusedGRU(embedding, width, batch_first=True)
        # Update gates that start at memories of two to eight patches.
        self.gru.get_parameter("bias_hh_l0").data[width : 2 * width] = torch.linspace(0, 2, width)
        self.hidden = Linear(width + embedding, 2 * width)
        self.head = nn.Linear(width, targets)
        self.detail = nn.Parameter(torch.zeros(self.features, targets))
        self.next_patch = Linear(width, components)
        if span:
            self.steps = min(shape.history, shape.future + math.ceil(span / shape.inputs))
            self.linear = LinearFit(self.steps * shape.inputs, targets)
            self.loop = FilterLoop(shape, self.steps, signals)
            self.fast_gain = nn.Parameter(torch.zeros(shape.outputs))
            self.slow_gain = nn.Parameter(torch.ones(shape.outputs))

    @torch.no_grad()
    def initialise(self, train: Batches) -> None:
        history, target = (torch.cat(each) for each in zip(*train, strict=True))
        self.components.initialise(self._patches(history[:: math.ceil(len(history) / 2048)]))
        if self.span:
            self.linear.initialise(history[:, -self.steps :].flatten(1), target.flatten(1))

    def forward(self, history: Tensor) -> Tensor:
        slow, _, _ = self._slow(history)
        return self._join(self._fast(history), slow) if self.span else slow

    def loss(self, history: Tensor, target: Tensor) -> Tensor:
        slow, components, states = self._slow(history)
        next_error = F.l1_loss(self.next_patch(states)[:, :-1], components[:, 1:])
        if self.span:
            # The fast path learns alone. Sharing the work with the GRU would cost it its precision.
            fast = self._fast(history)
            both = torch.stack([fast, self._join(fast.detach(), slow)])
            errors = (both - target) / self.linear.error
        else:
            errors = slow[None] - target
        # The root for each window and channel, so that a few hard windows don't steer every step.
        error = (errors.square().mean(2) + 1e-4).sqrt().mean((1, 2)).sum()
        return error + self.next_patch_weight * next_error + self.weight_penalty * self._size()

    def _size(self) -> Tensor:
        """The slow path's squared weights. Unchecked, they grow until it knows each recording."""
        inert, others = (
            torch.cat([w.flatten() for each in layers for w in each.parameters() if w.dim() == 2])
            for layers in ([self.encoder], [self.gru, self.hidden, self.head])
        )
        return inert.dot(inert) / Bilinear.INERTIA**2 + others.dot(others)

    def _join(self, fast: Tensor, slow: Tensor) -> Tensor:
        """The gains let either path silence the other, which would only add noise to it."""
        return fast.addcmul(
            (slow * self.slow_gain).addcmul(fast, self.fast_gain, value=2), self.linear.error
        )

    def _fast(self, history: Tensor) -> Tensor:
        recent = history[:, -self.steps :]
        forecast: Tensor = self.linear(recent.flatten(1), self.loop(recent))
        return forecast.view(-1, self.shape.horizon, self.shape.outputs)

    def _patches(self, history: Tensor) -> Tensor:
        """(batch, patches, patch * inputs)."""
        if self.padding:
            history = torch.cat([history[:, :1].expand(-1, self.padding, -1), history], 1)
        return history.reshape(history.shape[0], -1, self.features)

    def _slow(self, history: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The forecast, and the components and the GRU's state at every patch."""
        patches = self._patches(history)
        components = self.components(patches)
        tokens = self.encoder(components)  # (batch, patches, embedding)
        states, last = self.gru(tokens)
        gate, value = self.hidden(torch.cat([last[0], tokens.mean(1)], 1)).chunk(2, 1)
        smooth = self.head(F.silu(gate) * value)
        forecast = smooth.addmm(patches[:, -1], self.detail, alpha=1 / self.patch)
        return forecast.view(-1, self.shape.horizon, self.shape.outputs), components, states

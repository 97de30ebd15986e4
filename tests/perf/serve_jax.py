"""The GRU model's whole training step as one jitted JAX function."""

import os
from itertools import count as counter

import jax
import jax.numpy as jnp
import numpy as np
import optax
from serving import serve

if hasattr(os, "sched_setaffinity"):  # XLA starts a thread for each core that it may use
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])

WIDTH, DROPOUT = 64, 0.1


def forecast(weights, history, key, recompute):
    """XLA is quicker to `recompute` each step's gates going backward than to store them."""

    def linear(name, x):
        return x @ weights[name][0] + weights[name][1]

    def step(state, sample):
        (r, z, n), (own_r, own_z, own_n) = (
            jnp.split(x, 3, 1) for x in (linear("given", sample), linear("own", state))
        )
        reset, update = jax.nn.sigmoid(r + own_r), jax.nn.sigmoid(z + own_z)
        return (1 - update) * jnp.tanh(n + reset * own_n) + update * state, None

    zero = jnp.zeros((len(history), WIDTH))
    state, _ = jax.lax.scan(
        jax.checkpoint(step, prevent_cse=False) if recompute else step, zero, history.swapaxes(0, 1)
    )
    hidden = jax.nn.silu(linear("hidden", state))
    return linear(
        "out", hidden * jax.random.bernoulli(key, 1 - DROPOUT, hidden.shape) / (1 - DROPOUT)
    )


def set_up(batch, history, inputs, outputs, recompute):
    random = np.random.default_rng(0)

    def values(*shape):
        return jnp.asarray(random.uniform(-1, 1, shape) / WIDTH**0.5, jnp.float32)

    sizes = {"given": (inputs, 3 * WIDTH), "own": (WIDTH, 3 * WIDTH)}
    sizes |= {"hidden": (WIDTH, WIDTH), "out": (WIDTH, outputs)}
    weights = {name: (values(*size), values(size[1])) for name, size in sizes.items()}
    x, y, optimiser = values(batch, history, inputs), values(batch, outputs), optax.adamw(1e-3)
    state, numbers = (weights, optimiser.init(weights)), counter()

    @jax.jit
    def train(weights, moments, x, y, number):
        key = jax.random.key(number)
        gradients = jax.grad(lambda w: jnp.square(forecast(w, x, key, recompute) - y).mean())(
            weights
        )
        updates, moments = optimiser.update(gradients, moments, weights)
        return optax.apply_updates(weights, updates), moments

    def steps(count):
        nonlocal state
        for _ in range(count):
            state = train(*state, x, y, next(numbers))
        jax.block_until_ready(state)

    return steps


serve(set_up)

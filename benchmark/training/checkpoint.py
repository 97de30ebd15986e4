"""A paused training as safetensors bytes: weights, optimiser, history and random state."""

import json
import random
from collections.abc import Mapping

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from .loop import History, Training, weights_of


def save(training: Training, extras: Mapping[str, bytes] | None = None) -> bytes:
    _, numpy_words, *numpy_rest = np.random.get_state()
    plain = {
        "history": training.history.model_dump(),
        "python": random.getstate(),
        "numpy": ["MT19937", np.asarray(numpy_words).tolist(), *numpy_rest],
    }
    tensors = {
        "plain": _as_tensor(json.dumps(plain).encode()),
        **{f"extra.{name}": _as_tensor(each) for name, each in (extras or {}).items()},
        "random": torch.get_rng_state(),
        **{f"now.{name}": each for name, each in weights_of(training.model).items()},
        **{f"best.{name}": each for name, each in training.best_weights.items()},
        **{name: each.cpu().contiguous() for name, each in _running(training).items()},
    }
    if training.loss_sum.is_cuda:
        tensors["cuda random"] = torch.cuda.get_rng_state()
    return safetensors.torch.save(tensors)


def restore(training: Training, checkpoint: bytes) -> dict[str, bytes]:
    """Returns the extras that were saved with it."""
    tensors = safetensors.torch.load(checkpoint)
    plain = json.loads(tensors["plain"].numpy().tobytes())
    names = list(training.best_weights)
    training.model.load_state_dict({name: tensors[f"now.{name}"] for name in names})
    training.best_weights = {name: tensors[f"best.{name}"] for name in names}
    training.history = History.model_validate(plain["history"])
    for name, tensor in _running(training).items():
        tensor.copy_(tensors[name])
    version, words, spare = plain["python"]
    random.setstate((version, tuple(words), spare))
    np.random.set_state(tuple(plain["numpy"]))
    torch.set_rng_state(tensors["random"])
    if training.loss_sum.is_cuda and "cuda random" in tensors:
        torch.cuda.set_rng_state(tensors["cuda random"])
    extras = (name for name in tensors if name.startswith("extra."))
    return {name.removeprefix("extra."): tensors[name].numpy().tobytes() for name in extras}


def _as_tensor(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def _running(training: Training) -> dict[str, Tensor]:
    averages = training.average.values if training.average else []
    running = [training.loss_sum, *training.optimiser.state(), *averages]
    return {f"running.{index}": tensor for index, tensor in enumerate(running)}

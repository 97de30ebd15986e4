"""The model contract, the registry and the built-in forecasters."""

from importlib import import_module

from .contract import Batches, ModelError, Shape
from .kernels import stock_torch
from .kernels.gru import FusedGRU
from .registry import register

# What `--models all` means.
PAPER_MODELS = (
    "gru",
    "bcs-gru",
    "seq2seq",
    "seq2seq-asl",
    "tcn",
    "timesnet",
    "itransformer",
    "patchtst",
    "dlinear",
    "nlinear",
)

for _name in (*PAPER_MODELS, "flapnet", "mean", "ridge", "persistence"):
    import_module(f".builtin.{_name.replace('-', '_')}", __name__)

__all__ = ["Batches", "FusedGRU", "ModelError", "Shape", "register", "stock_torch"]

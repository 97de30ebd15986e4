"""The result folder on disk. Nothing here imports torch or unpickles."""

from .folder import Store, read_results
from .runs import WEIGHTS, DamageError, Finished, model_files, read_checked, read_run

__all__ = [
    "WEIGHTS",
    "DamageError",
    "Finished",
    "Store",
    "model_files",
    "read_checked",
    "read_results",
    "read_run",
]

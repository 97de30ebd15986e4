"""Running sweeps and using what they trained."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import run
    from .inference.trained import load

__all__ = ["load", "run"]


def __getattr__(name: str) -> Any:
    # On demand, since both need torch and `bench --help` and `bench report` must not load it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(
        import_module({"run": ".api", "load": ".inference.trained"}[name], __name__), name
    )

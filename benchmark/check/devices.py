"""Finding, without a GPU, what would fail on one."""

from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from ...models import ModelError

# These may take a second device, for indices or for a source.
MOVING = ("to", "copy_", "new_tensor", "__getitem__", "__setitem__")


class MixedDevices(TorchFunctionMode):
    """Watches a model on the meta device, many of whose own operators let a CPU tensor pass."""

    fault: ModelError | None = None

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name, values = func.__name__, [*args, *(kwargs or {}).values()]
        values += [item for each in values if isinstance(each, list | tuple) for item in each]
        devices = {each.device for each in values if isinstance(each, Tensor) and each.ndim}
        if name in ("numpy", "__array__") and args[0].is_meta and "force" not in (kwargs or {}):
            self.fault = ModelError("on a GPU, a tensor would go to NumPy without .cpu()")
        elif len(devices) > 1 and name not in MOVING and not name.endswith("_as"):
            self.fault = ModelError(f"on a GPU, {name} would get a tensor that stays on the CPU")
        if self.fault:
            raise self.fault
        return func(*args, **kwargs or {})

"""`bench models` and `bench check`."""

from .options import Plugins


def models(*, plugin: Plugins = ()) -> None:
    """List the models with their sizes, settings and sources."""
    import json

    from ...models import Shape
    from ...models.hyperparameters import defaults_of
    from ...models.plugins.loading import load_plugins
    from ...models.registry import adapters

    load_plugins(plugin)
    print("Sizes are for history 256, horizon 32, 5 inputs and 3 outputs.")
    print("Change a setting with --set models.NAME.SETTING=VALUE.")
    for name, adapter in adapters.items():
        settings = defaults_of(adapter.cls)
        try:
            model = adapter.build(Shape(history=256, inputs=5, horizon=32, outputs=3), settings)
            size = f"{sum(each.numel() for each in model.parameters()):,} parameters"
        except Exception as error:
            size = f"cannot be built at that size ({error})"
        if not hasattr(adapter.cls, "fit"):
            settings["learning_rate"] = adapter.learning_rate
        listed = " ".join(f"{key}={json.dumps(value)}" for key, value in settings.items())
        source = adapter.source or (adapter.code.origin if adapter.code else "")
        print(f"\n{name:<14}{adapter.title}, {size}")
        print(*(f"{'':<14}{line}" for line in (source, listed) if line), sep="\n")


def check(model: str, *, plugin: Plugins = ()) -> int:
    """Test a model against the contract that the built-in models meet.

    Parameters
    ----------
    model
        The name under which it is registered.
    """
    from ...models.plugins.loading import load_plugins
    from ..check import check_model
    from ..sweep.variants import lookup

    load_plugins(plugin)
    passed = True
    for name, problem in check_model(lookup(model)):
        print(f"FAILED  {name}: {problem}" if problem else f"ok      {name}", flush=True)
        passed &= not problem
    return 0 if passed else 1

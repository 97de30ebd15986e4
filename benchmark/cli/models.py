"""`bench models` and `bench check`."""

from .options import Assignments, Names, Plugins


def models(*, plugin: Plugins = ()) -> None:
    """List the models with their sizes, settings and sources."""
    import json

    from ...models import Shape
    from ...models.estimators import Wrapped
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
            count = sum(each.numel() for each in model.parameters())
            size = "an estimator" if isinstance(model, Wrapped) else f"{count:,} parameters"
        except Exception as error:
            size = f"cannot be built for that task ({error})"
        if not adapter.closed_form:
            settings["learning_rate"] = adapter.learning_rate
        listed = " ".join(f"{key}={json.dumps(value)}" for key, value in settings.items())
        source = adapter.source or (adapter.code.origin if adapter.code else "")
        print(f"\n{name:<14}{adapter.title}, {size}")
        print(*(f"{'':<14}{line}" for line in (source, listed) if line), sep="\n")


def check(
    model: str,
    *,
    plugin: Plugins = (),
    data: str | None = None,
    tasks: Names = (),
    set: Assignments = (),
) -> int:
    """Test a model against the contract that the built-in models meet.

    Parameters
    ----------
    model
        The name under which it is registered.
    data
        Your own data, for a model that needs its channels. By default, a small made-up rig.
    tasks
        By default all. One that the model refuses with `ModelError` is left out.
    """
    from ...models.plugins.loading import load_plugins
    from ...protocols.settings import parse_overrides
    from ..check import SmallProblem, check_model
    from ..sweep.variants import lookup

    load_plugins(plugin)
    problem, passed = SmallProblem(lookup(model), data, tasks, parse_overrides(list(set))), True
    for task, reason in problem.refused.items():
        print(f"skipped {task}: {reason}")
    for name, fault in check_model(problem):
        print(f"FAILED  {name}: {fault}" if fault else f"ok      {name}", flush=True)
        passed &= not fault
    return 0 if passed else 1

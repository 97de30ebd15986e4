"""Release 0.1.0's training steps, set up by its own `tests/perf`."""

from serving import serve

from tests.perf import rivals


def set_up(model, horizon, data, overrides):
    return rivals.our_steps(rivals.set_up(model, horizon, rivals.wing(**data), overrides)[0])


serve(set_up)

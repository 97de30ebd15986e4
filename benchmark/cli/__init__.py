"""The `bench` command. Each command imports what it needs only when it runs."""

import io
import os
import signal
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Group

from . import data, latency, models, paper, report, run, simulate, trained, tune

app = App(
    name="bench",
    help="Benchmark forecasters of flapping wings and robot rigs.\n\n"
    "For a first table, on simulated data:\n"
    "bench run --models gru,ridge --horizons 32 --protocol quick",
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
SECTIONS: dict[str, list[Callable[..., object]]] = {
    "Train and compare": [run.run, report.report, report.compare, tune.tune, latency.latency],
    "Use a trained model": [trained.predict, trained.invert, trained.export],
    "Run a study": [
        paper.paper,
        paper.ablate,
        paper.consistency,
        paper.diagnose,
        paper.track,
    ],
}
for title, commands in SECTIONS.items():
    group = Group.create_ordered(title)
    for place, command in enumerate(commands):
        app.command(command, group=group, sort_key=place)
for command in (models.models, models.check, run.verify):
    app.command(command)

data_app = App(name="data", help="Inspect, fetch or simulate data.")
app.command(data_app)
for data_command in (data.show, data.fetch, simulate.simulate):
    data_app.command(data_command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit 0: all done; 1: a run or a check failed; 2: bad usage or input; 130: interrupted."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a Windows pipe would refuse "−" or "†"
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return int(app(arguments, exit_on_error=False, print_error=False) or 0)
    except KeyboardInterrupt:
        return _stop("stopped. Finished work is kept: the same command continues from here.", 130)
    except BrokenPipeError:  # a reader such as `head` has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        return _stop(f"{error.filename or 'error'}: {error.strerror or error}", 1)
    except (CycloptsError, ValueError) as error:
        if not _is_bad_input(error):
            raise
        return _stop(str(error), 2)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _is_bad_input(error: Exception) -> bool:
    from ...protocols.errors import InputError

    if isinstance(error, CycloptsError | InputError):
        return True
    from ...models import ModelError  # last, since it loads torch

    return isinstance(error, ModelError)


def _stop(message: str, code: int) -> int:
    print(f"bench: {message}", file=sys.stderr)
    return code

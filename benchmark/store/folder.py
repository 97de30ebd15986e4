"""A result folder, which several processes may share."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import BaseFileLock
from pydantic import BaseModel
from pydantic_core import from_json

from ...protocols.errors import InputError
from ...protocols.record import Failure, Latency, Plan, Results, Run
from ...protocols.record.migrations import FORMAT, Kind, NewerFormatError, migrate
from ...protocols.schema import Schema, checksum, digest
from ...protocols.writing import remove_drafts, sync_names, write_atomically
from .locks import try_lock
from .runs import DamageError, Finished, read_run, write_run

# Tuning trials lie apart, so that nobody takes one for the real run.
RUN_FOLDERS = RUNS, TRIALS = "runs", "trials"


@dataclass(frozen=True)
class Store:
    """Whatever changes one run's files expects the caller to hold that run's `claim`."""

    folder: Path

    def __post_init__(self) -> None:
        existing = next(filter(os.path.lexists, [self.folder, *self.folder.absolute().parents]))
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise InputError(
                f"{self.folder}: cannot hold results: {existing} is no writable folder"
            )

    def claim(self, run: str) -> BaseFileLock | None:
        return try_lock(self.folder / "locks" / f"{run}.lock")

    def find(self, name: str) -> Run | None:
        """The run, if it is finished and whole. One of a newer format raises."""
        for parent in RUN_FOLDERS:
            with suppress(DamageError):
                if (run := read_run(self.folder / parent / name)).record.name == name:
                    return run
        return None

    def add(self, run: Finished, replaces: Run | None = None) -> None:
        """A damaged run of the same name, or the one that it `replaces`, is set aside."""
        name = run.record.name
        final = self.folder / (TRIALS if run.record.study == "tuning" else RUNS) / name
        draft = final.with_name(f".{name}.part")
        shutil.rmtree(draft, ignore_errors=True)
        try:
            write_run(draft, run)
            sync_names(draft)
            if replaces:
                self._set_aside(replaces.folder, "replaced")
            if final.exists() and not self.find(name):
                self._set_aside(final, "damaged")
            if not final.exists():  # one copied in meanwhile stays
                draft.rename(final)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        sync_names(final.parent)  # before its checkpoint goes
        for path in filter(Path.is_file, final.rglob("*")):
            path.chmod(path.stat().st_mode & ~0o222)
        self._checkpoint(name).unlink(missing_ok=True)
        remove_drafts(self._checkpoint(name))
        (self.folder / "failures" / f"{name}.json").unlink(missing_ok=True)

    def add_plan(self, plan: Plan) -> None:
        earlier = _read_all([self.folder / "plans"], "plan", Plan, {}, {})
        number = 1 + max((each.number for each in earlier), default=0)
        # Named by content, so that repeating a command only makes its plan the latest.
        name = digest(plan.model_dump(exclude={"created", "number"}))[:16]
        self._write("plans", name, plan.model_copy(update={"number": number}))

    def add_failure(self, failure: Failure) -> None:
        self._write("failures", failure.run, failure)

    def add_latency(self, latency: Latency) -> None:
        self._write("latency", f"{latency.measured:%Y%m%dT%H%M%S%f}", latency)

    def save_checkpoint(self, run: str, state: bytes) -> None:
        write_atomically(self._checkpoint(run), _checkpoint_sum(state) + state)

    def load_checkpoint(self, run: str) -> bytes | None:
        """A damaged checkpoint counts as none: starting again gives the same result."""
        path = self._checkpoint(run)
        content = path.read_bytes() if path.exists() else b""
        expected, state = content[:64], content[64:]
        return state if _checkpoint_sum(state) == expected else None

    def _checkpoint(self, run: str) -> Path:
        return self.folder / "checkpoints" / f"{run}.checkpoint"

    def _set_aside(self, run: Path, reason: str) -> None:
        (self.folder / reason).mkdir(exist_ok=True)
        run.rename(self.folder / reason / f"{run.name}-{datetime.now(UTC):%Y%m%dT%H%M%S%f}")

    def _write(self, kind: str, name: str, value: BaseModel) -> None:
        content = value.model_dump_json(indent=1).encode()
        write_atomically(self.folder / kind / f"{name}.json", content)


def _checkpoint_sum(state: bytes) -> bytes:
    """It covers the format too, so another release's checkpoint is never misread."""
    return checksum(b"%d" % FORMAT + state).encode()


def read_results(*folders: Path, checked: Iterable[Run] = ()) -> Results:
    """Everything in the folders, with every checksum checked, here or in `checked`."""
    for folder in folders:
        if not any((folder / kind).is_dir() for kind in (*RUN_FOLDERS, "plans", "latency")):
            cause = "holds no results" if folder.is_dir() else "no such folder"
            raise InputError(f"{folder}: {cause}. `bench run --out {folder}` makes some.")
    known = {run.folder: run for run in checked}
    runs: dict[str, Run] = {}
    damaged: dict[str, str] = {}
    newer: dict[str, str] = {}

    def read(name: str, kind: Kind, schema: type[Schema]) -> Iterator[Schema]:
        return _read_all([each / name for each in folders], kind, schema, damaged, newer)

    for parent in (folder / each for folder in folders for each in RUN_FOLDERS):
        for path in filter(Path.is_dir, sorted(parent.glob("[!.]*"))):
            try:
                run = known.get(path) or read_run(path)
                runs.setdefault(run.record.name, run)
            except DamageError as error:
                damaged[path.name] = str(error)
            except NewerFormatError as error:
                newer[path.name] = str(error)
    # Each folder numbers its own plans, so only the clocks can order the plans of several.
    plans = sorted(read("plans", "plan", Plan), key=lambda each: each.created)
    failures = read("failures", "failure", Failure)
    return Results(
        runs=runs,
        plans=tuple(plans if folders[1:] else sorted(plans, key=lambda each: each.number)),
        failures={each.run: each for each in failures if each.run not in runs},
        latencies=tuple(sorted(read("latency", "latency", Latency), key=lambda e: e.measured)),
        damaged=damaged,
        newer=newer,
    )


def _read_all(
    folders: Iterable[Path],
    kind: Kind,
    schema: type[Schema],
    damaged: dict[str, str],
    newer: dict[str, str],
) -> Iterator[Schema]:
    """Files that cannot be read are added to `damaged` or `newer`."""
    for path in (each for folder in folders for each in sorted(folder.glob("[!.]*.json"))):
        try:
            yield schema.model_validate(migrate(kind, from_json(path.read_bytes()), path))
        except NewerFormatError as error:
            newer[str(path)] = str(error)
        except (ValueError, AttributeError):
            damaged[str(path)] = f"{path} cannot be read as a {kind}"
        except FileNotFoundError:  # a failure that another process has just made good
            continue

"""Progress on standard error: live bars on a terminal, plain lines anywhere else."""

import time
from collections.abc import Mapping
from typing import Self

from rich import progress
from rich.console import Console

from ...protocols.record import Record
from .jobs import Job

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
HEARTBEAT_SECONDS = 60.0


def duration(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3_600)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{max(1, seconds):.0f} s"


class Progress:
    """`costs` are each job's estimated seconds; the pace so far corrects them."""

    def __init__(self, costs: Mapping[Job, float], workers: int) -> None:
        self.costs, self.workers = costs, workers
        self.left = dict(costs)
        self.worked = 0.0  # estimated seconds that were spent here and now
        self.resuming: set[Job] = set()
        self.started = self.spoke = time.monotonic()
        self.bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            console=console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self.overall = self.bars.add_task(self._status(), total=sum(costs.values()) or 1)
        self.rows: dict[Job, progress.TaskID] = {}

    def __enter__(self) -> Self:
        if console.is_terminal:
            self.bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if console.is_terminal:
            self.bars.stop()

    def began(self, job: Job, resumed: bool) -> None:
        self.rows[job] = self.bars.add_task(f"  {job}", total=1)
        if resumed:
            self.resuming.add(job)
            self._say(f"{job}: continuing from its checkpoint")

    def advanced(self, job: Job, share: float) -> None:
        self._account(job, share)
        self.bars.update(self.rows[job], completed=share)
        self._heartbeat(f"{job}: {share:.0%}")

    def set_aside(self, job: Job, share: float) -> None:
        self._account(job, share)
        self.bars.remove_task(self.rows.pop(job))

    def waiting_for_others(self, count: int) -> None:
        self._heartbeat(f"waiting for {count} runs that other processes are training")

    def finished(self, job: Job, record: Record) -> None:
        self._account(job, 1.0)
        partition = "validation" if record.split.validation else "training"  # a refit has none
        score = f"{partition} loss {record.validation_loss:.4g}"
        simulated = " (simulated)" if record.data.kind == "simulated" else ""
        self.ended(job, f"{score}{simulated}, trained in {duration(record.train_seconds)}")

    def ended(self, job: Job, outcome: str) -> None:
        del self.left[job]
        if job in self.rows:
            self.bars.remove_task(self.rows.pop(job))
        self._refresh()
        self._say(f"[{self._status()}] {job}: {outcome}")

    def _account(self, job: Job, share: float) -> None:
        left = self.costs[job] * (1 - share)
        if job not in self.resuming:  # a first report includes the work of an earlier command
            self.worked += self.left[job] - left
        self.resuming.discard(job)
        self.left[job] = left
        self._refresh()

    def _refresh(self) -> None:
        done = sum(self.costs.values()) - sum(self.left.values())
        self.bars.update(self.overall, completed=done, description=self._status())

    def _status(self) -> str:
        count = f"{len(self.costs) - len(self.left)}/{len(self.costs)}"
        if not any(self.left.values()):
            return count
        # The estimates count as five seconds of evidence.
        pace = (time.monotonic() - self.started + 5) / (self.worked + 5 * self.workers)
        seconds = max(sum(self.left.values()), self.workers * max(self.left.values())) * pace
        return f"{count}, about {duration(seconds)} left"

    def _heartbeat(self, text: str) -> None:
        if not console.is_terminal and time.monotonic() - self.spoke >= HEARTBEAT_SECONDS:
            self._say(f"[{self._status()}] {text}")

    def _say(self, line: str) -> None:
        console.print(line)
        self.spoke = time.monotonic()

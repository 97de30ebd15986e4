"""Handing runs to workers, longest first, and putting what comes back in the store."""

import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import BaseFileLock

from ...protocols.record import Failure, Run
from ..executors import Executor
from ..store import Finished
from ..training import work
from .jobs import Job
from .progress import Progress
from .reuse import Reuse

CHECKPOINT_SECONDS = 60.0


@dataclass(eq=False)
class Claimed:
    """A run that this process is training."""

    job: Job
    slot: int
    lock: BaseFileLock
    checkpoint: bytes | None
    saved: float = field(default_factory=time.monotonic)


class Scheduler:
    """A run that gives a provisional score goes to the back of the queue, so all advance together.

    `show` is called with those scores whenever every unfinished run has given another.
    """

    def __init__(
        self,
        executor: Executor,
        reuse: Reuse,
        progress: Progress,
        show: Callable[[Mapping[str, Run]], None],
    ) -> None:
        self.executor, self.reuse, self.store = executor, reuse, reuse.store
        self.progress, self.show = progress, show
        self.waiting: deque[Job] = deque()
        self.claimed: dict[int, Claimed] = {}  # by worker slot
        self.futures: dict[Future[Any], Claimed] = {}
        self.provisional: dict[str, Run] = {}
        self.scored: Counter[Job] = Counter()
        self.shown = 0

    def execute(self, jobs: Sequence[Job]) -> None:
        """Return when each job has finished or failed, here or in another process."""
        self.waiting.extend(jobs)
        try:
            while self.waiting or self.futures:
                self._fill_slots()
                self._show_when_due()
                if self.waiting and not self.futures:
                    self.progress.waiting_for_others(len(self.waiting))
                    time.sleep(0.5)
                for future in wait(self.futures, timeout=1, return_when=FIRST_COMPLETED).done:
                    self._receive(self.futures.pop(future), future)
        except KeyboardInterrupt:
            for run in self.claimed.values():
                self._save(run)
            raise
        finally:
            for run in self.claimed.values():
                run.lock.release()

    def _fill_slots(self) -> None:
        free = [slot for slot in range(len(self.executor.slots)) if slot not in self.claimed]
        elsewhere = []
        while free and self.waiting:
            job = self.waiting.popleft()
            if not (lock := self.store.claim(job.spec.name)):
                elsewhere.append(job)
            elif self.reuse.usable(job):
                lock.release()
                self.progress.ended(job, "finished by another process")
            else:
                run = Claimed(job, free.pop(0), lock, self.store.load_checkpoint(job.spec.name))
                self.claimed[run.slot] = run
                self.progress.began(job, resumed=bool(run.checkpoint) and not self.scored[job])
                self._continue(run)
        self.waiting.extendleft(reversed(elsewhere))

    def _show_when_due(self) -> None:
        unfinished = [*self.waiting, *(run.job for run in self.claimed.values())]
        if (least := min((self.scored[job] for job in unfinished), default=0)) > self.shown:
            self.shown = least
            self.show(self.provisional)

    def _continue(self, run: Claimed) -> None:
        arguments = run.job.packed, run.checkpoint, self.executor.slice_seconds
        self.futures[self.executor.submit(run.slot, work.advance, *arguments)] = run

    def _receive(self, run: Claimed, future: Future[Any]) -> None:
        job, lost = run.job, future.exception()
        match work.failure(job.spec.name, lost) if lost else future.result():
            case work.Report(checkpoint, share, None):
                run.checkpoint = checkpoint
                self._continue(run)
                self.progress.advanced(job, share)
                if time.monotonic() - run.saved >= CHECKPOINT_SECONDS:
                    self._save(run)
                return
            case work.Report(checkpoint, share, Finished(record, details)):
                run.checkpoint = checkpoint
                self._save(run)
                self.provisional[job.spec.name] = Run(Path(job.spec.name), record, details)
                self.scored[job] += 1
                self.waiting.append(job)
                self.progress.set_aside(job, share)
            case Finished() as finished:
                self.reuse.add(job, finished)
                self.progress.finished(job, finished.record)
            case Failure() as failure:
                self._save(run)  # the retry continues from here
                self.store.add_failure(failure)
                self.provisional.pop(job.spec.name, None)
                self.executor.recover(run.slot)
                self.progress.ended(job, f"FAILED: {failure.cause}")
        self.claimed.pop(run.slot).lock.release()

    def _save(self, run: Claimed) -> None:
        if run.checkpoint:
            self.store.save_checkpoint(run.job.spec.name, run.checkpoint)
        run.saved = time.monotonic()


def estimate_seconds(executor: Executor, jobs: Sequence[Job]) -> dict[Job, float]:
    """Time a few steps of each model at each horizon; seed and fold change the cost little."""

    def kind(job: Job) -> tuple[object, ...]:
        spec = job.spec
        return spec.variant, spec.horizon, spec.setup, spec.task.future, spec.task.feedback

    # Taken from both ends, so that on a first run two workers don't compile the same kernels.
    untimed = deque({kind(job): job for job in jobs}.values())
    free = list(range(len(executor.slots)))
    futures: dict[Future[float], tuple[int, Job]] = {}
    seconds = {}
    while untimed or futures:
        while untimed and free:
            slot = free.pop()
            job = untimed.pop() if slot % 2 else untimed.popleft()
            futures[executor.submit(slot, work.estimate, job.packed)] = slot, job
        for future in wait(futures, return_when=FIRST_COMPLETED).done:
            slot, job = futures.pop(future)
            free.append(slot)
            if future.exception():  # the run itself will meet the same fault, and record it
                executor.recover(slot)
                seconds[kind(job)] = 0.0
            else:
                seconds[kind(job)] = future.result()
    return {job: seconds[kind(job)] for job in jobs}

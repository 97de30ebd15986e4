"""Handing runs to workers, longest first, and putting what comes back in the store."""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any

from filelock import BaseFileLock

from ...protocols.record import Failure
from ..executors import Executor
from ..store import Finished, Store
from ..training import work
from .jobs import Job
from .progress import Progress

CHECKPOINT_SECONDS = 60.0


@dataclass(eq=False)
class Claimed:
    """A run that this process is training."""

    job: Job
    seat: int
    lock: BaseFileLock
    checkpoint: bytes | None
    saved: float = field(default_factory=time.monotonic)


class Scheduler:
    def __init__(self, executor: Executor, store: Store, progress: Progress) -> None:
        self.executor, self.store, self.progress = executor, store, progress
        self.claimed: dict[int, Claimed] = {}  # by seat
        self.futures: dict[Future[Any], Claimed] = {}

    def execute(self, jobs: Sequence[Job]) -> None:
        """Return when each job has finished or failed, here or in another process."""
        waiting = deque(jobs)
        try:
            while waiting or self.futures:
                self._fill_seats(waiting)
                if waiting and not self.futures:
                    self.progress.waiting_for_others(len(waiting))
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

    def _fill_seats(self, waiting: deque[Job]) -> None:
        free = [seat for seat in range(len(self.executor.seats)) if seat not in self.claimed]
        elsewhere = []
        while free and waiting:
            job = waiting.popleft()
            if not (lock := self.store.claim(job.spec.name)):
                elsewhere.append(job)
            elif self.store.has(job.spec.name):
                lock.release()
                self.progress.ended(job, "finished by another process")
            else:
                run = Claimed(job, free.pop(0), lock, self.store.load_checkpoint(job.spec.name))
                self.claimed[run.seat] = run
                self.progress.began(job, resumed=run.checkpoint is not None)
                self._continue(run)
        waiting.extendleft(reversed(elsewhere))

    def _continue(self, run: Claimed) -> None:
        arguments = run.job.packed, run.checkpoint, self.executor.slice_seconds
        self.futures[self.executor.submit(run.seat, work.advance, *arguments)] = run

    def _receive(self, run: Claimed, future: Future[Any]) -> None:
        lost = future.exception()
        match work.failure(run.job.spec.name, lost) if lost else future.result():
            case work.Paused(checkpoint, share):
                run.checkpoint = checkpoint
                self._continue(run)
                self.progress.advanced(run.job, share)
                if time.monotonic() - run.saved >= CHECKPOINT_SECONDS:
                    self._save(run)
                return
            case Finished() as finished:
                self.store.add(finished)
                self.progress.finished(run.job, finished.record)
            case Failure() as failure:
                self._save(run)  # the retry continues from here
                self.store.add_failure(failure)
                self.executor.recover(run.seat)
                self.progress.ended(run.job, f"FAILED: {failure.cause}")
        self.claimed.pop(run.seat).lock.release()

    def _save(self, run: Claimed) -> None:
        if run.checkpoint:
            self.store.save_checkpoint(run.job.spec.name, run.checkpoint)
        run.saved = time.monotonic()


def estimate_seconds(executor: Executor, jobs: Sequence[Job]) -> dict[Job, float]:
    """Time a few steps of each model at each horizon; seed and task change the cost little."""

    def kind(job: Job) -> tuple[object, ...]:
        return job.spec.model, str(job.spec.hyperparameters), job.spec.horizon, job.spec.setup

    # Taken from both ends, so that on a first run two workers don't compile the same kernels.
    untimed = deque({kind(job): job for job in jobs}.values())
    free = list(range(len(executor.seats)))
    futures: dict[Future[float], tuple[int, Job]] = {}
    seconds = {}
    while untimed or futures:
        while untimed and free:
            seat = free.pop()
            job = untimed.pop() if seat % 2 else untimed.popleft()
            futures[executor.submit(seat, work.estimate, job.packed)] = seat, job
        for future in wait(futures, return_when=FIRST_COMPLETED).done:
            seat, job = futures.pop(future)
            free.append(seat)
            if future.exception():  # the run itself will meet the same fault, and record it
                executor.recover(seat)
                seconds[kind(job)] = 0.0
            else:
                seconds[kind(job)] = future.result()
    return {job: seconds[kind(job)] for job in jobs}

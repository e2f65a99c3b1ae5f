"""Running the jobs that a store lacks, and storing each batch as it arrives."""

import itertools
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec import structs

from rled.console import progress_bar, say
from rled.experiment import provenance
from rled.experiment.backends import Workers
from rled.experiment.jobs import Job, Score
from rled.experiment.keeping import kept_path
from rled.experiment.plan import Plan
from rled.experiment.records import Batch, Label, Results, Run
from rled.experiment.store import Store
from rled.files import remove_abandoned

# A kill loses about this much of each worker's time, and a store gains about one file in it.
BATCH_SECONDS = 1.5
MAX_BATCH = 5000
MAX_TRIES = 3


@dataclass(frozen=True)
class Failure:
    label: Label
    env_index: int
    dataset_index: int
    reason: str
    traceback: str = ""

    def __str__(self) -> str:
        setting = " ".join(f"{key}={value}" for key, value in structs.asdict(self.label).items() if value != "")
        return f"{setting} env_index={self.env_index} dataset_index={self.dataset_index}: {self.reason}"


def execute(plan: Plan) -> list[Failure]:
    """Bring the plan's store up to date. A fit that fails is not stored, so the next run tries it again."""
    store = Store(plan.out)
    jobs, n_stored = _missing_jobs(plan, store)
    _record_run(plan, store)
    remove_abandoned(store.folder)
    if n_stored:
        say(f"{n_stored:,} of {n_stored + len(jobs):,} fits are already in {store.folder}")
    return compute(jobs, plan) if jobs else []


def compute(jobs: deque[Job], plan: Plan) -> list[Failure]:
    """Run the `jobs` on the plan's workers, and store each batch as it arrives."""
    store = Store(plan.out)
    requests = {request.key: request for request in plan.requests}
    failures = []
    workers = plan.backend.start(plan.n_jobs)
    with closing(workers), progress_bar(len(jobs), "fits") as progress:
        for finished in _dispatch(jobs, workers):
            scored: dict[str, Results] = {}
            for (setting, env_index, dataset_index), outcome in finished:
                label = requests[setting.key].label
                if isinstance(outcome, str):
                    reason, _, traceback = outcome.partition("\n")
                    failures.append(Failure(label, env_index, dataset_index, reason, traceback))
                    continue
                if outcome.kept:
                    details = structs.asdict(label) | {"loss": outcome.loss, "warnings": outcome.warnings}
                    outcome.kept.write(kept_path(plan.out, requests[setting.key], env_index, dataset_index), details)
                results = scored.setdefault(setting.key, Results(setting.key, label))
                results.env_index.append(env_index)
                results.dataset_index.append(dataset_index)
                results.loss.append(outcome.loss)
                results.returns.append(outcome.returns)
                results.fit_seconds.append(outcome.fit_seconds)
                results.warnings += [(env_index, dataset_index, text) for text in outcome.warnings]
            if scored:
                store.add(Batch(list(scored.values())))
            progress.update(len(finished))
    return failures


def _missing_jobs(plan: Plan, store: Store) -> tuple[deque[Job], int]:
    """The jobs to run, grouped by MDP and then by data set, and how many others the store holds."""
    wanted: dict[str, set[tuple[int, int]]] = defaultdict(set)
    for request in plan.requests:
        wanted[request.key].update(itertools.product(range(request.n_envs), range(request.n_datasets)))
    n_wanted = sum(map(len, wanted.values()))
    for results in store.results():
        if results.key in wanted:
            wanted[results.key].difference_update(zip(results.env_index, results.dataset_index, strict=True))
    for request in (request for request in plan.requests if plan.settings[request.key].kept_as):
        every = itertools.product(range(request.n_envs), range(request.n_datasets))
        wanted[request.key].update(fit for fit in every if not kept_path(plan.out, request, *fit).exists())
    jobs = [Job(plan.settings[key], *indices) for key, missing in wanted.items() for indices in missing]
    jobs.sort(key=lambda job: (job.setting.env_key, job.setting.seed, *job[1:], job.setting.algo_key))
    return deque(jobs), n_wanted - len(jobs)


def _record_run(plan: Plan, store: Store) -> None:
    sequence = max((run.sequence for run in store.runs()), default=0) + 1
    started = datetime.now(UTC).isoformat(timespec="seconds")
    made_by = provenance.commit(), provenance.numerical_digest(), provenance.versions()
    store.add(Run(sequence, started, *made_by, plan.requests, plan.figures, command=plan.command))


def _dispatch(jobs: deque[Job], workers: Workers) -> Iterator[list[tuple[Job, Score | str]]]:
    """Keep every slot busy with batches sized by the pace so far.

    A batch whose worker dies is halved and tried again, until the job at fault stands alone.
    """
    retries: list[list[Job]] = []
    deaths: Counter[Job] = Counter()
    submitted: dict[int, float] = {}
    size = 1
    while jobs or retries or submitted:
        while (jobs or retries) and len(submitted) < max(1, workers.slots):
            # Batches shrink towards the end, so that no worker is left alone with a long one.
            share = min(size, 1 + len(jobs) // (2 * max(1, workers.slots)))
            batch = retries.pop() if retries else [jobs.popleft() for _ in range(min(share, len(jobs)))]
            submitted[id(batch)] = time.monotonic()
            workers.submit(batch)
        batch, outcomes = workers.next_finished()
        seconds = max(1e-6, time.monotonic() - submitted.pop(id(batch)))
        if outcomes is not None:
            size = max(1, min(4 * size, MAX_BATCH, int(len(batch) * BATCH_SECONDS / seconds)))
            yield list(zip(batch, outcomes, strict=True))
        elif len(batch) > 1:
            retries += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
        elif deaths[batch[0]] + 1 < MAX_TRIES:
            deaths[batch[0]] += 1
            retries.append(batch)
        else:
            yield [(batch[0], f"its worker died {MAX_TRIES} times")]

"""The server's promises in docs/runs.md, against real workers, a real Redis and real signals."""

import os
import signal
import subprocess
import sys
import threading
import time
from datetime import timedelta

import psutil
import pytest
import redis
from django.utils import timezone

from mrweb.launcher import private_redis
from mrweb.launcher.children import Child
from mrweb.runs import keeper
from mrweb.runs.execution import queue, states
from mrweb.runs.models import LogEntry, Run
from mrweb.runs.submission import rerun, submit
from tests.mrweb.runs.helpers import DAYS, SHOPS, TOTALS, held_workflow, rows, save
from tests.mrweb.servers import ROOT, wait_for

pytestmark = [pytest.mark.operation, pytest.mark.django_db(transaction=True)]


class Bench:
    """Starts workers, and stops their horses at the points that pausing_worker.py names."""

    def __init__(self, folder):
        self.folder = folder
        self.workers = []

    def start_worker(self):
        command = [sys.executable, "-m", "tests.mrweb.runs.pausing_worker", self.folder]
        self.workers.append(subprocess.Popen(command, cwd=ROOT, start_new_session=True))
        return self.workers[-1]

    def arm(self, point):
        (self.folder / f"{point}.reached").unlink(missing_ok=True)
        (self.folder / point).touch()

    def paused_horse(self, point):
        reached = self.folder / f"{point}.reached"
        wait_for(reached.exists)
        horse = psutil.Process(int(reached.read_text()))
        wait_for(lambda: horse.status() == psutil.STATUS_STOPPED)
        return horse

    def held(self, run):
        """Waits until the job `held` is in its mapper, and returns the horse and its helpers."""
        wait_for(run.log.filter(job="held").exists)
        wait_for(run.jobs.filter(name="by_shop", status="succeeded").exists)
        worker = psutil.Process(self.workers[-1].pid)
        (horse,) = (child for child in worker.children() if child.cmdline() == worker.cmdline())
        return [horse, *(set(worker.children(recursive=True)) - {horse})]

    def release(self):
        (self.folder / "released").touch()


@pytest.fixture
def bench(tmp_path):
    bench, stop = Bench(tmp_path), threading.Event()
    keeping = threading.Thread(target=keeper.keep, args=[stop])
    keeping.start()
    yield bench
    stop.set()
    keeping.join()
    for worker in bench.workers:
        worker.terminate()
        worker.wait(60)


@pytest.fixture
def holding(coder, sales, tmp_path):
    return save(coder, held_workflow(tmp_path))


def ended(run):
    return wait_for(Run.objects.filter(pk=run.pk, ended_at__isnull=False).first)


def gone(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return wait_for(lambda: not any(map(alive, processes)), 30, "the run's processes to end")


def assert_whole(run):
    run = ended(run)
    assert (run.status, run.error) == ("succeeded", "")
    assert (rows(run, "shops"), rows(run, "days")) == (SHOPS, DAYS)
    assert run.jobs.get(name="by_shop").report["counters"]["user"] == {"sold": 42}
    return run


def assert_failed_without_results(run, cause):
    run = ended(run)
    assert run.status == "failed"
    assert cause in run.error
    assert not run.outputs.exists()
    assert not run.jobs.filter(status__in=["waiting", "ready", "running"]).exists()
    return run


def reused(run):
    return {job.name for job in run.jobs.all() if job.report["reused"]}


@pytest.mark.parametrize("point", ["claiming", "first_heartbeat", "publishing"])
def test_a_killed_horse_fails_its_run_and_the_worker_resumes_it(
    bench, redis_url, coder, workflow, point
):
    bench.arm(point)
    bench.start_worker()
    run = submit(coder, workflow)
    bench.paused_horse(point).kill()

    run = assert_failed_without_results(run, "was killed")
    resumed = assert_whole(rerun(coder, run, resume=True))
    assert reused(resumed) == ({"by_shop", "by_day"} if point == "publishing" else set())
    assert ended(run).status == "failed"


@pytest.mark.parametrize("victim", ["horse", "worker"])
@pytest.mark.own_database
def test_a_kill_mid_run_leaves_no_process_or_scratch_file(bench, redis_url, coder, holding, victim):
    worker = bench.start_worker()
    run = submit(coder, holding)
    processes = bench.held(run)
    assert scratch_files(run)
    (worker if victim == "worker" else processes[0]).kill()

    run = assert_failed_without_results(run, "was killed")
    assert gone(processes)
    wait_for(Run.objects.filter(pk=run.pk, stored_bytes__isnull=False).exists)
    assert scratch_files(run) == []

    bench.release()
    if victim == "worker":
        bench.start_worker()
    resumed = assert_whole(rerun(coder, run, resume=True))
    assert "by_shop" in reused(resumed) and "held" not in reused(resumed)
    assert rows(resumed, "names") == [("north",), ("south",)]


def scratch_files(run):
    return list(run.out.glob(".mrweb/work"))


def test_a_worker_killed_before_the_first_heartbeat_takes_its_horse_along(
    bench, redis_url, coder, holding
):
    bench.arm("first_heartbeat")
    worker = bench.start_worker()
    run = submit(coder, holding)
    horse = bench.paused_horse("first_heartbeat")
    # The kernel hangs up on a stopped process whose parent dies, so let it go on first.
    worker.send_signal(signal.SIGSTOP)
    horse.resume()
    worker.kill()

    assert_failed_without_results(run, "worker was killed")
    assert gone([horse])


def age_heartbeat(run):
    states.running(run.pk).update(heartbeat_at=timezone.now() - keeper.SILENCE)


def test_the_keeper_fails_a_run_whose_worker_and_horse_both_die(bench, redis_url, coder, holding):
    worker = bench.start_worker()
    run = submit(coder, holding)
    processes = bench.held(run)
    beaten = Run.objects.get(pk=run.pk).heartbeat_at
    wait_for(states.running(run.pk).filter(heartbeat_at__gt=beaten).exists)
    worker.send_signal(signal.SIGSTOP)
    processes[0].kill()
    worker.kill()

    assert gone(processes)
    assert Run.objects.get(pk=run.pk).status == "running"
    age_heartbeat(run)
    assert_failed_without_results(run, "stopped answering")
    assert timedelta(seconds=keeper.CHORES[keeper.reap]) + keeper.SILENCE < timedelta(seconds=60)


def test_a_run_declared_dead_never_flips_back(bench, redis_url, coder, workflow):
    bench.arm("publishing")
    bench.start_worker()
    run = submit(coder, workflow)
    horse = bench.paused_horse("publishing")
    age_heartbeat(run)
    ended(run)

    horse.resume()
    assert gone([horse])
    assert_failed_without_results(run, "stopped answering")


def test_a_run_delivered_twice_runs_once(bench, redis_url, coder, workflow):
    run = submit(coder, workflow)
    queue.enqueue(run.pk)
    bench.arm("claiming")
    bench.start_worker()
    late_horse = bench.paused_horse("claiming")
    bench.arm("publishing")
    bench.start_worker()
    horse = bench.paused_horse("publishing")
    tasks = run.tasks.count()

    late_horse.resume()
    assert gone([late_horse])
    assert_whole(submit(coder, workflow))  # by the first worker, so it has dealt with that horse
    horse.resume()
    assert assert_whole(run).tasks.count() == tasks


@pytest.mark.own_database
def test_queued_runs_run_once_though_redis_is_down_or_emptied(
    bench, coder, workflow, holding, settings, monkeypatch, tmp_path_factory
):
    socket = tmp_path_factory.mktemp("r") / "s"
    url = f"unix://{socket}"
    settings.REDIS_URL = url
    settings.RQ_QUEUES = {"default": {**settings.RQ_QUEUES["default"], "URL": url}}
    monkeypatch.setenv("REDIS_URL", url)
    command = [private_redis.find_program(), "--port", "0", "--unixsocket", str(socket)]
    command += ["--save", "", "--logfile", os.devnull]

    while_down = submit(coder, holding)
    assert "Redis can't be reached" in queue.obstacle()
    server = Child("Redis", command)
    try:
        wait_for(lambda: "No worker is alive" in queue.obstacle())
        bench.start_worker()
        bench.held(while_down)
        forgotten = submit(coder, workflow)
        redis.from_url(url).flushall()
        wait_for(lambda: queue.get_queue().count == 1)
        wait_for(lambda: queue.obstacle() == "")

        server.stop()
        bench.release()
        assert_whole(while_down)
        server = Child("Redis", command)
        assert_whole(forgotten)
    finally:
        server.stop()
    assert "".join(entry.text for entry in LogEntry.objects.all()).count("waiting") == len(SHOPS)


def test_a_run_outlasts_rqs_time_limit_and_its_workflow(bench, redis_url, coder, holding):
    bench.start_worker()
    run = submit(coder, holding)
    bench.held(run)
    beaten = Run.objects.get(pk=run.pk).started_at + timedelta(seconds=2)
    queued = submit(coder, holding)

    save(coder, TOTALS.replace("sum(amount)", "count(*)"), holding)
    wait_for(states.running(run.pk).filter(heartbeat_at__gt=beaten).exists)
    holding.delete()
    bench.release()

    assert rows(assert_whole(run), "names") == [("north",), ("south",)]
    assert assert_whole(queued).workflow is None


@pytest.mark.parametrize("stuck", [False, True])
@pytest.mark.own_database
def test_cancel_ends_every_process_of_the_run(bench, redis_url, coder, holding, stuck):
    bench.start_worker()
    run = submit(coder, holding)
    processes = bench.held(run)
    if stuck:
        for process in processes[1:]:
            process.suspend()

    asked = time.monotonic()
    assert states.cancel(run)
    assert gone(processes)
    assert time.monotonic() - asked < 3
    run = ended(run)
    assert (run.status, run.error) == ("cancelled", "")
    assert run.jobs.get(name="held").status == "cancelled"


@pytest.mark.parametrize("with_redis", [True, False])
@pytest.mark.own_database
def test_stopping_a_worker_ends_its_run(bench, request, coder, workflow, holding, with_redis):
    if with_redis:
        request.getfixturevalue("redis_url")
    worker = bench.start_worker()
    if not with_redis:
        assert_whole(submit(coder, workflow))
    run = submit(coder, holding)
    processes = bench.held(run)

    worker.terminate()
    assert worker.wait(60) == 0
    assert gone(processes)
    assert_failed_without_results(run, "worker was stopped")

"""What being watched costs a target. docs/cost.md explains the twins."""

import math
import os
import signal
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cost_table import Row, ratios
from harness import EVENTS, Bench, Process, Service, admit, cpu_seconds, proc_field, read_line, wait_for

LONG_TURN_SECONDS, SHORT_TURN_SECONDS = 0.034, 0.006
HOLD_MICROSECONDS = 500
CPUS = sorted(os.sched_getaffinity(0))
TARGET_CPU, CLIENT_CPU = CPUS[-1], CPUS[0]
CACHEGRIND = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=/dev/null",
              "--fair-sched=yes"]  # its other lock is a pipe, which would count as work
# Each row of the answer takes 500 lookups, and is long enough to be written at once.
SQLITE = """create table t(k integer primary key, v text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 50000)
  insert into t select i, printf('%080d', i) from n;
with recursive n(i) as (select 1 union all select i + 1 from n)
  select printf('%4095d', i) from n
  where length((select v from t where k = 1 + i * 7919 % 50000)) + (i % 500 = 0) > 80;"""

# Starts a program on TARGET_CPU, behind the words of a launcher.
Workload = Callable[[Bench, Sequence[str]], Process]


def own(mode: str) -> Workload:
    return lambda bench, launcher: bench.start(*launcher, bench.subject, mode, cpu=TARGET_CPU)


def zstd(bench: Bench, launcher: Sequence[str]) -> Process:
    (bench.folder / "in").write_bytes(bench.cachelens.read_bytes()[:1 << 20])
    return bench.start(*launcher, "zstd", "--single-thread", "--no-asyncio", "-qc", *["in"] * 100_000,
                       cpu=TARGET_CPU)


def sqlite3(bench: Bench, launcher: Sequence[str]) -> Process:
    return bench.start(*launcher, "sqlite3", ":memory:", SQLITE, cpu=TARGET_CPU)


def redis_with_client(bench: Bench, launcher: Sequence[str], mode: str,
                      *arguments: object) -> tuple[Process, Process]:
    server = bench.start(*launcher, "redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", "",
                         cpu=TARGET_CPU)
    client = bench.start(bench.subject, mode, "redis.sock", *arguments, talks=True, cpu=CLIENT_CPU)
    read_line(client)
    return server, client


def redis(bench: Bench, launcher: Sequence[str]) -> Process:
    return redis_with_client(bench, launcher, "saturate-redis")[0]


def work_done(pid: int) -> int:
    """Every workload reads or writes bytes in proportion to its work."""
    return proc_field(pid, "io", "rchar") + proc_field(pid, "io", "wchar")


@dataclass
class Period:
    costs: list[float]  # each twin's CPU time per unit of work
    share: float  # of their CPU that the two got


class Twins:
    """Two copies of a program, each in a cgroup of its own, that take short turns on one CPU."""

    def __init__(self, bench: Bench, workload: Workload, first_launcher: Sequence[str] = ()) -> None:
        self.pids = []
        for launcher in (first_launcher, ()):
            home = bench.enter_context(bench.part())
            cgroup = home.cgroup()
            self.pids.append(workload(home, launcher).pid)
            admit(cgroup, self.pids[-1])
        for pid in self.pids:
            self.await_work(pid)

    @staticmethod
    def await_work(pid: int) -> None:
        """Start-up reads files, but writes little."""
        wait_for(lambda: proc_field(pid, "io", "syscw") > 20, "a workload to start")

    def run(self, seconds: float) -> Period:
        """The first is the one to watch. It gets the long turns, since replay's budget goes by wall time."""
        first, second = self.pids

        def readings() -> list[tuple[float, int]]:
            return [(cpu_seconds(pid), work_done(pid)) for pid in self.pids]

        begun, before = time.monotonic(), readings()
        while time.monotonic() - begun < seconds:
            for running, resting, turn in ((first, second, LONG_TURN_SECONDS),
                                           (second, first, SHORT_TURN_SECONDS)):
                os.kill(running, signal.SIGCONT)
                os.kill(resting, signal.SIGSTOP)
                time.sleep(turn)
        elapsed, after = time.monotonic() - begun, readings()
        os.kill(first, signal.SIGCONT)
        os.kill(second, signal.SIGSTOP)
        used = [(cpu - cpu_0, work - work_0) for (cpu, work), (cpu_0, work_0) in zip(after, before)]
        return Period([cpu / work for cpu, work in used], sum(cpu for cpu, _ in used) / elapsed)


def slowed(during: Period, before: Period) -> tuple[float, float]:
    """The watched twin's cost against the other's; and that with the time that they were kept waiting."""
    rises = [now / then for now, then in zip(during.costs, before.costs)]
    dearer = rises[0] / rises[1]
    return dearer, dearer * before.share / during.share


def strays(control: Sequence[float], margin: float) -> bool:
    """Whether runs with no agent typically differ by more than the target allows."""
    return statistics.median([abs(value) for value in control]) > margin


def serve(bench: Bench, pid: int, *flags: str) -> Service:
    """Returns once replay is at work, or has decided against it."""
    agent = bench.agent("--pid", pid, *flags)
    wait_for(lambda: agent.total("cachelens_replay_cost_seconds_total"), "replay to start")
    return agent


def serve_with_events(bench: Bench, pid: int) -> None:
    agent = serve(bench, pid, "--event", EVENTS)
    assert agent.total("cachelens_events_total") > 0, "nothing was counted"


def perf_stat(bench: Bench, pid: int) -> None:
    """It gives up if a thread ends while it attaches, so the target is stopped meanwhile."""
    os.kill(pid, signal.SIGSTOP)
    perf = bench.start("perf", "stat", "-e", EVENTS, "-p", pid)
    wait_for(lambda: len(os.listdir(f"/proc/{perf.pid}/fd")) > 3 + EVENTS.count(","), "perf to attach")
    time.sleep(0.1)
    os.kill(pid, signal.SIGCONT)


@dataclass
class Watcher:
    name: str
    attach: Callable[[Bench, int], object]
    seconds: float
    at_most: float | None = None


def compare(bench: Bench, repeats: int, work: str, workload: Workload,
            watchers: Sequence[Watcher]) -> Iterator[Row]:
    watchers = [Watcher("nothing (control)", lambda *_: None, 1.5), *watchers]
    found: list[list[tuple[float, float]]] = [[] for _ in watchers]
    for _ in range(repeats):
        with bench.part() as home:
            twins = Twins(home, workload)  # new ones, since a thread keeps its perf context for life
            twins.run(0.2)
            before = twins.run(1.5)
            for values, watcher in zip(found, watchers):
                with bench.part() as part:
                    watcher.attach(part, twins.pids[0])
                    values.append(slowed(twins.run(watcher.seconds), before))
    drift = [whole - 1 for _, whole in found[0]]
    for values, watcher in zip(found, watchers):
        dearer, whole = zip(*values)
        margin = (watcher.at_most or math.inf) - 1
        yield Row(work, f"Slowdown under {watcher.name}", whole, at_most=watcher.at_most,
                  noisy=strays(drift, margin) or max(whole) - min(whole) > 10 * margin)
        work = ""
        if watcher.at_most:
            yield Row("", "Of that, in CPU time per unit of work", dearer)


def switching(work: str, workload: Workload) -> Callable[[Bench, int], Iterator[Row]]:
    return lambda bench, repeats: compare(bench, repeats, work, workload, [
        Watcher("`serve`", serve, 2.5, 1.02),
        Watcher("`serve` with cgroup events", serve_with_events, 2, 1.05),
        Watcher("`perf stat -p`", perf_stat, 0.4)])


def throughput(work: str, workload: Workload) -> Callable[[Bench, int], Iterator[Row]]:
    def rows(bench: Bench, repeats: int) -> Iterator[Row]:
        yield from compare(bench, repeats, work, workload, [Watcher("`serve`", serve, 3, 1.01)])
        twins = Twins(bench, workload, CACHEGRIND)
        periods = [twins.run(1) for _ in range(3)]
        yield Row("", "Slowdown under cachegrind", [p.costs[0] / p.costs[1] for p in periods], ".1f")

    return rows


def paired(bench: Bench, repeats: int, target: int, meter: Process,
           seconds: float) -> list[list[tuple[float, ...]]]:
    """Each of a meter's figures: with no agent, with `serve` on the target, and with no agent again."""
    def ask(duration: float) -> list[float]:
        print(duration, file=meter.stdin, flush=True)
        return [float(word) for word in read_line(meter).split()]

    alone, watched = [ask(seconds)], []
    for _ in range(repeats):
        with bench.part() as part:
            agent = part.agent("--pid", target)
            ask(2.2)  # replay starts once a tick has seen the target busy
            watched.append(ask(seconds))
            assert agent.total("cachelens_replay_hold_seconds_count"), "replay held no thread"
        alone.append(ask(seconds))
    return [list(zip(*runs)) for runs in (alone[:-1], watched, alone[1:])]


def differences(values: Sequence[float], bases: Sequence[float]) -> list[float]:
    return [value - base for value, base in zip(values, bases)]


def clock(bench: Bench, repeats: int) -> Iterator[Row]:
    target = bench.start(bench.subject, "clock", talks=True, cpu=TARGET_CPU)
    read_line(target)
    [before], [watched], [after] = paired(bench, repeats, target.pid, target, 1.5)
    yield Row("A loop that watches its clock", "More time lost under `serve`", differences(watched, before),
              ".2%", at_most=0.01, noisy=strays(differences(after, before), 0.01))
    yield Row("", "Under nothing (control)", differences(after, before), ".2%")


def latency(bench: Bench, repeats: int) -> Iterator[Row]:
    server, client = redis_with_client(bench, (), "time-redis", 20_000)
    before, watched, after = paired(bench, repeats, server.pid, client, 2)
    yield Row("redis at 20,000 requests a second", "Median latency alone, µs", before[0], ".1f")
    median_drift, tail_drift = ratios(after[0], before[0]), differences(after[2], before[2])
    yield Row("", "Under `serve`, over that", ratios(watched[0], before[0]), at_most=1.05,
              noisy=strays([ratio - 1 for ratio in median_drift], 0.05))
    yield Row("", "Under nothing (control)", median_drift)
    yield Row("", "Rise in the 99th percentile under `serve`, µs", differences(watched[1], before[1]), ".0f")
    yield Row("", "Rise in the 99.9th", differences(watched[2], before[2]), ".0f", at_most=HOLD_MICROSECONDS,
              noisy=strays(tail_drift, HOLD_MICROSECONDS))
    yield Row("", "Rise in the 99.9th under nothing (control)", tail_drift, ".0f")

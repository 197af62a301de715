"""Times lockstep, and an export against the same job in Python. docs/figures.md has the method.

Usage: python3 benches/speed.py LOCKSTEP
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

LOCKSTEP = str(Path(sys.argv[1]).resolve())
PEER = str(Path(__file__).with_name("peer.py").resolve())
TARGET = Path(__file__).resolve().parent.parent / "target" / "bench"
SECRETS = {
    "ALPHAVANTAGE_API_KEY": "bench-alpha-key",
    "SUPABASE_URL": "https://bench.supabase.co",
    "SUPABASE_KEY": "bench-supabase-key",
    "SLACK_BOT_TOKEN": "bench-slack-token",
}


class Cost(NamedTuple):
    wall_ms: float
    cpu_ms: float


def measure(command: list[str], env: dict[str, str] | None = None) -> Cost:
    started = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, env=env, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[:3]} failed")
    return Cost((time.perf_counter() - started) * 1000, (usage.ru_utime + usage.ru_stime) * 1000)


def median(times: int, once: Callable[[], Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*(once() for _ in range(times)))))


def against_fake(command: list[str]) -> tuple[Cost, int]:
    """The cost of one run against a new fake network, and how many requests it made."""
    with tempfile.TemporaryFile() as log:
        fake = subprocess.Popen([LOCKSTEP, "fake", "--json"], stdout=subprocess.PIPE, stderr=log)
        try:
            assert fake.stdout is not None
            ready = json.loads(fake.stdout.readline())
            env = SECRETS | {"LOCKSTEP_CLOCK": "2027-01-04T12:00:00Z"}
            env |= dict.fromkeys(["http_proxy", "https_proxy"], ready["proxy"])
            env |= dict.fromkeys(["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"], ready["ca_file"])
            cost = measure(command, env)
        finally:
            fake.terminate()
            fake.wait()
        log.seek(0)
        return cost, len(log.readlines())


def compare_job(count: int, times: int) -> None:
    symbols = ",".join(["AAPL", "MSFT", "NVDA", *(f"S{n}" for n in range(count - 3))])
    commands = {
        "Python": [sys.executable, PEER, symbols],
        "export": [str(TARGET / "release" / "market-etl"), f"--var=symbols={symbols}"],
        "engine": [LOCKSTEP, "run", "market-etl", f"--var=symbols={symbols}"],
    }
    costs: dict[str, Cost] = {}
    for name, command in commands.items():
        runs = [against_fake(command) for _ in range(times)]
        cost = costs[name] = median(times, iter(run[0] for run in runs).__next__)
        share = cost.cpu_ms / costs["Python"].cpu_ms
        print(
            f"{count} symbols, {runs[0][1]} requests, {name}: {cost.wall_ms:.0f} ms, "
            f"{cost.cpu_ms:.1f} ms CPU, {share:.2f} of Python's CPU"
        )


def time_commands() -> None:
    thresholds = iter(range(100))

    def changed(explore: list[str]) -> Cost:
        """A new default changes the export, so that it is really built."""
        default = f"threshold={time.time() % 1 + next(thresholds)}"
        subprocess.run(["rm", "-rf", "spec", "out"], check=True)
        measure([LOCKSTEP, "templates", "copy", "market-etl", "spec", "--var", default])
        export = measure([LOCKSTEP, "export", "spec", "out"])
        verify = measure([LOCKSTEP, "verify", "spec", *explore])
        return Cost(export.wall_ms + verify.wall_ms, export.cpu_ms + verify.cpu_ms)

    measure([LOCKSTEP, "verify", "market-etl", "--explore=0"])
    rows: dict[str, tuple[int, Callable[[], Cost]]] = {
        "check": (20, lambda: measure([LOCKSTEP, "check", "market-etl"])),
        "export": (
            20,
            lambda: measure([LOCKSTEP, "export", "market-etl", tempfile.mkdtemp(dir=".")]),
        ),
        "export, build and verify the written scenarios": (5, lambda: changed(["--explore=0"])),
        "verify with exploration, built": (3, lambda: measure([LOCKSTEP, "verify", "market-etl"])),
    }
    for name, (times, once) in rows.items():
        print(f"{name}: {median(times, once).wall_ms:.0f} ms")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    measure([LOCKSTEP, "export", "market-etl", "job"])
    build = ["cargo", "build", "--quiet", "--release", "--locked", "--target-dir", str(TARGET)]
    subprocess.run(build, cwd="job", check=True)
    compare_job(3, 15)
    compare_job(1000, 3)
    time_commands()

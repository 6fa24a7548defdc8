"""What cachegrind and perf say of a program."""

import json
import subprocess
from collections import Counter
from pathlib import Path

from programs import ENVIRONMENT, Program

CACHES = "l1d=32K/8,l2=1M/8"
CACHEGRIND = "valgrind -q --tool=cachegrind --cache-sim=yes --I1=32768,8,64 --D1=32768,8,64 --LL=1048576,8,64"


def count_events(program: Program, rounds: int) -> Counter[str]:
    output = Path(f"{program.name}.cachegrind")
    command = [*CACHEGRIND.split(), f"--cachegrind-out-file={output}", *program.command(rounds)]
    with subprocess.Popen(
        command, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        if program.client:
            program.client(rounds)
    if process.returncode != 0:
        raise SystemExit(f"{program.name} failed under cachegrind")
    fields = {line.split(":")[0]: line.split()[1:] for line in output.read_text().splitlines()}
    output.unlink()
    return Counter(dict(zip(fields["events"], map(int, fields["summary"]))))


def cachegrind(program: Program) -> dict[str, float]:
    """The second round's figures, so that start-up is left out. They are kept from run to run."""
    kept = Path(f"{program.name}.json")
    if not kept.exists():
        events = count_events(program, 2)
        if not program.one_shot:
            events.subtract(count_events(program, 1))
        accesses = events["Dr"] + events["Dw"]
        kept.write_text(
            json.dumps(
                {
                    "accesses_per_instruction": accesses / events["Ir"],
                    "l1d_miss_ratio": (events["D1mr"] + events["D1mw"]) / accesses,
                    "l2_misses_per_access": max(0, events["DLmr"] + events["DLmw"]) / accesses,
                }
            )
        )
    figures: dict[str, float] = json.loads(kept.read_text())
    return figures


def hottest_by_perf(pid: int) -> list[str]:
    """The three hottest functions; as in our reports, code without symbols counts under its module."""
    data = Path(f"{pid}.perf")
    subprocess.run(f"perf record -q -N -e cpu-clock:u -o {data} -p {pid} -- sleep 2".split(), check=True)
    report = subprocess.run(
        f"perf report -i {data} --stdio -q -t | --sort dso,symbol".split(),
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    data.unlink()
    shares: dict[str, float] = {}
    for line in filter(None, report.splitlines()):
        share, module, symbol = (field.strip() for field in line.split("|")[:3])
        name = f"[{module}]" if symbol[4:].startswith("0x") else symbol[4:].split(".")[0]
        shares[name] = shares.get(name, 0) + float(share.rstrip("%"))
    return sorted(shares, key=lambda name: -shares[name])[:3]

"""How the time and the memory of `moorage simulate` grow with the length of a trace.

Run with: python -m benchmarks.simulating [--trace FILE.swf] [--jobs N] [--times 1 10] [--backfill arrival]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

PROCESSORS, LOAD = 100, 0.7
SIZES = 1, 1, 1, 2, 2, 4, 4, 8, 16, 32
RUN_MEAN_S = 3600


def synthetic(count):
    chance, submit_s = random.Random(1), 0
    gap_s = sum(SIZES) / len(SIZES) * RUN_MEAN_S / (PROCESSORS * LOAD)
    for _ in range(count):
        submit_s += round(chance.expovariate(1 / gap_s))
        run_s, size = 1 + round(chance.expovariate(1 / RUN_MEAN_S)), chance.choice(SIZES)
        limit_s, user = round(run_s * chance.uniform(1, 4)), chance.randrange(200)
        yield [str(each) for each in (0, submit_s, -1, run_s, size, -1, -1, size, limit_s, -1, 1, user, *[-1] * 6)]


def load(path, count):
    """The header, and the fields of each job."""
    if path is None:
        return [f"; MaxProcs: {PROCESSORS}"], list(synthetic(count or 3000))
    lines = [line for line in path.read_text(errors="replace").splitlines() if line.strip()]
    return [line for line in lines if line[0] == ";"], [line.split() for line in lines if line[0] != ";"][:count]


def repeated(jobs, times):
    """End to end, so that the load stays the same."""
    span_s = int(jobs[-1][1]) + 1
    for turn in range(times):
        for number, (_, submit_s, *rest) in enumerate(jobs, 1 + turn * len(jobs)):
            yield " ".join((str(number), str(int(submit_s) + turn * span_s), *rest))


def measure(path, backfill):
    command = [sys.executable, "-m", "moorage", "simulate", str(path), "--backfill", backfill, "--output", "json"]
    started_s = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("moorage simulate failed")
    report, cpu_s = json.loads(printed), usage.ru_utime + usage.ru_stime
    return (
        f"{report['jobs']:,} jobs: {time.perf_counter() - started_s:.1f} s ({cpu_s:.1f} s of CPU, "
        f"{cpu_s / report['jobs'] * 1000:.2f} ms a job), {usage.ru_maxrss >> 10} MiB at the peak, "
        f"mean bounded slowdown {report['meanBoundedSlowdown']:.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trace", type=Path, help="an SWF file; by default a synthetic one")
    parser.add_argument("--jobs", type=int, help="use only so many of its jobs")
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--backfill", default="arrival")
    options = parser.parse_args()
    header, jobs = load(options.trace, options.jobs)
    with TemporaryDirectory() as folder:
        for times in options.times:
            with (path := Path(folder, "trace.swf")).open("w") as file:
                file.writelines(f"{line}\n" for line in header)
                file.writelines(f"{line}\n" for line in repeated(jobs, times))
            print(f"{times}x, {measure(path, options.backfill)}", flush=True)


if __name__ == "__main__":
    main()

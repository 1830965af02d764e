"""Run many seeds of the fault simulation: python -m tests.simulation --seeds 10000"""

import argparse
import multiprocessing
import sys
import traceback

from tests.simulation import chaos


def attempt(seed):
    try:
        chaos.run(seed)
    except Exception:  # noqa: BLE001  # A crash is as much a finding as a broken invariant.
        return seed, traceback.format_exc()
    return seed, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, help="processes; default: one for each core")
    parser.add_argument("--keep-going", action="store_true", help="list all the seeds that fail")
    options = parser.parse_args()
    failed = 0
    with multiprocessing.Pool(options.jobs) as pool:
        for seed, failure in pool.imap(attempt, range(options.first, options.first + options.seeds), chunksize=5):
            if failure and options.keep_going:
                failed += 1
                print(f"Seed {seed}: {failure.splitlines()[-1]}", flush=True)
            elif failure:
                sys.exit(f"{failure}\nSeed {seed} failed. Replay it: python -m tests.simulation.trace {seed}")
    if failed:
        sys.exit(f"{failed} of {options.seeds} seeds failed")
    print(f"{options.seeds} seeds passed")


if __name__ == "__main__":
    main()

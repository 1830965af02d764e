"""Run many seeds of each story of the simulation: python -m tests.simulation --seeds 10000

To show that a change alters no decision, run with --record FILE before it, and with --compare FILE after it.
"""

import argparse
import json
import multiprocessing
import sys
import traceback
from itertools import product
from pathlib import Path

from tests.simulation.stories import STORIES


def attempt(case):
    """The seed as `trace` takes it, the digest of its commands, and what went wrong."""
    number, name = case
    seed = f"{number}" if name == "faults" else f"{number} {name}"
    try:
        story = STORIES[name](number)
        story.play()
        return seed, story.simulation.digest.hexdigest(), None
    except Exception:  # noqa: BLE001  # A crash is as much a finding as a broken invariant.
        return seed, None, traceback.format_exc()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--story", choices=STORIES, help="default: all")
    parser.add_argument("--jobs", type=int, help="processes; default: one for each core")
    parser.add_argument("--keep-going", action="store_true", help="list all the seeds that fail")
    parser.add_argument("--record", type=Path, help="write a digest of each seed's commands to this file")
    parser.add_argument("--compare", type=Path, help="fail the seeds whose commands differ from those in this file")
    options = parser.parse_args()
    failed, digests = 0, {}
    recorded = json.loads(options.compare.read_text()) if options.compare else None
    with multiprocessing.Pool(options.jobs) as pool:
        seeds = range(options.first, options.first + options.seeds)
        cases = product(seeds, [options.story] if options.story else STORIES)
        for seed, digest, crash in pool.imap(attempt, cases, chunksize=5):
            digests[seed] = digest
            differs = recorded is not None and recorded.get(seed) != digest
            failure = crash or ("Its commands are not the recorded ones" if differs else None)
            if failure and options.keep_going:
                failed += 1
                print(f"Seed {seed}: {failure.splitlines()[-1]}", flush=True)
            elif failure:
                sys.exit(f"{failure}\nSeed {seed} failed. Replay it: python -m tests.simulation.trace {seed}")
    if options.record:
        options.record.write_text(json.dumps(digests))
    if failed:
        sys.exit(f"{failed} of {len(digests)} runs failed")
    print(f"{options.seeds} seeds passed")


if __name__ == "__main__":
    main()

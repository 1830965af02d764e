"""Every feature, with reloads, faults and failovers, on a real API server. Exits 1 on any breach."""

import argparse
import secrets
import sys
from pathlib import Path

from benchmarks.side_by_side import at_least
from benchmarks.soak import report
from benchmarks.soak.run import Soak
from moorage.model.errors import UserError


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=at_least(1), default=70, help="of load (default: 70)")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000), help="default: any")
    parser.add_argument("--log", type=Path, help="a file in which to keep the schedulers' logs")
    options = parser.parse_args()
    print(f"Soaking for {options.minutes} min with seed {options.seed}", flush=True)
    with Soak(options.seed) as soak:
        try:
            soak.run(60 * options.minutes)
        finally:
            if options.log:
                options.log.write_text("\n".join(soak.replicas.log_lines()))
        report.show(soak)
        breaches = report.breaches(soak, options.minutes)
    print("\n".join(breaches) or "Nothing was amiss.")
    return 1 if breaches else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except UserError as error:
        sys.exit(f"soak: {error}")

"""What a soak saw, and which requirements that breaks."""

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.soak.memory import BYTES_PER_POD_MAX, MIB, ROLES
from benchmarks.soak.probe import RESCUED

FULL_MINUTES = 20  # A shorter soak may not get to see everything happen, or its histories full.
MEMORY_ROWS = 8
QUOTED_MAX = 5


def happenings(soak):
    counts = {**soak.witness.counts, **soak.nodes.counts, **soak.faults.counts, **soak.database.counts}
    counts |= soak.probe.counts
    del counts[RESCUED]
    return counts | {"audits, at least": soak.probe.audits}


def show(soak):
    wait_s, waiter = soak.witness.longest_wait
    takeovers = ", ".join(f"{how.name} {took_s:.1f} s" for how, took_s in soak.replicas.takeovers)
    rows = {
        **{name: f"{count:,}" for name, count in happenings(soak).items()},
        "longest wait": f"{wait_s:.0f} s ({waiter})",
        "failovers": takeovers,
        "audit mismatches": len(soak.probe.mismatches),
        RESCUED: soak.probe.counts[RESCUED],
        "nodes overfilled": len(soak.kubelet.overfills),
        "left unsettled": len(soak.unsettled),
    }
    _print(("Seen", "Count"), rows.items())
    _print(("Minute", "Histories", *(f"The {role}'s RSS (anonymous), MiB" for role in ROLES)), _memory_rows(soak))
    if not soak.memory.judged:
        print("Memory is not judged: the histories were not full for long enough.")


def breaches(soak, minutes):
    memory, log = soak.memory, soak.replicas.log_lines()
    rescues = soak.probe.counts[RESCUED]
    kinds = {
        "audit mismatch": soak.probe.mismatches,
        "missed wake-up": [f"the flush rescued {rescues}"] * bool(rescues),
        # The log also covers the moments between the last look at a leader and its end.
        "logged": [line for line in log if _is_alarming(line)],
        "overfilled": soak.kubelet.overfills,
        "unsettled": soak.unsettled,
        "memory": [
            f"the {role} grows by {memory.bytes_per_pod(role):.0f} bytes a pod, which is over {BYTES_PER_POD_MAX}"
            for role in ROLES
            if memory.judged and memory.bytes_per_pod(role) > BYTES_PER_POD_MAX
        ],
    }
    if minutes >= FULL_MINUTES:
        kinds["never seen"] = [name for name, count in happenings(soak).items() if not count]
        kinds["memory not judged"] = [] if memory.judged else [f"the histories came to {memory.filling}"]
    return [f"{kind}: {each}" for kind, found in kinds.items() for each in found[:QUOTED_MAX]]


def _is_alarming(line):
    return any(words in line for words in ("the audit found", "the flush found", "Traceback"))


def _memory_rows(soak):
    memory = soak.memory
    last = len(memory.samples) - 1
    for index in sorted({last * row // MEMORY_ROWS for row in range(MEMORY_ROWS + 1)}):
        sample = memory.samples[index]
        minute = f"{(sample.at_s - soak.started_s) / 60:.1f}"
        sizes = (f"{sample.rss[role] / MIB:.1f} ({sample.anonymous[role] / MIB:.1f})" for role in ROLES)
        yield minute, "full" if sample.is_full else "filling", *sizes
    if judged := memory.judged:
        span = f"{(judged[0].at_s - soak.started_s) / 60:.1f} on"
        yield span, "MiB a minute", *(f"{memory.mib_per_minute(role):+.3f}" for role in ROLES)
        yield span, "bytes a pod", *(f"{memory.bytes_per_pod(role):+.0f}" for role in ROLES)


def _print(headings, rows):
    table = Table(*headings, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*map(str, row))
    Console(width=120).print(table)

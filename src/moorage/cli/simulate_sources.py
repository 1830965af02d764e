"""What the files and flags of `moorage simulate` come to."""

import time
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from moorage.cli.output import warn
from moorage.config.queues.reader import read_queues
from moorage.config.yaml_text import LIMITS
from moorage.manifests.content import content_of, name_of
from moorage.manifests.parsing import SIZE_MAX
from moorage.model.errors import UserError
from moorage.model.kinds import NODE
from moorage.simulator.replay.queue_text import queues_in_file
from moorage.simulator.replay.scenario import Scenario
from moorage.simulator.replay.traces import assembly
from moorage.simulator.replay.traces.files import format_of, read_trace
from moorage.simulator.replay.traces.options import Format, TraceOptions

VARIANTS_MAX = 2


class Variant(NamedTuple):
    """What differs between the two runs of a comparison."""

    label: str
    queues: str | None  # In place of the scenario's own.
    policy: str | None


def variants_of(paths: list[Path], policies: list[str]) -> list[Variant]:
    for option, given in ("--queues", paths), ("--policy", policies):
        if len(given) > VARIANTS_MAX:
            raise UserError(f"{option} is given {len(given)} times; give it once, or twice for a comparison")
    if len(paths) == len(policies) == VARIANTS_MAX:
        raise UserError("a comparison varies one thing; give --queues or --policy only once")
    documents: list[str | None] = [_queues_in(path) for path in paths] or [None]
    named = [None if each == "default" else each for each in policies] or [None]
    varied = [Path(each) for each in policies] if len(policies) > len(paths) else paths
    has_namesakes = len({path.name for path in varied}) < len(varied)
    labels = [str(path) if has_namesakes else path.name for path in varied] or [""]
    return [Variant(label, *each) for label, each in zip(labels, product(documents, named), strict=True)]


def _queues_in(path: Path) -> str:
    return queues_in_file(name_of(path), content_of(path, LIMITS.size_max), warn)


def _refuse_queue_file(path: Path) -> None:
    """As in `--queues a.yaml b.yaml`. It is no manifest, so it would be passed over."""
    if path.is_file() and path.stat().st_size <= LIMITS.size_max:
        content = content_of(path, SIZE_MAX)
        if b"partitions" in content and b"kind" not in content and read_queues(content).config is not None:
            raise UserError(f"{path} is a queue file; put --queues before each of those")


@dataclass(frozen=True, slots=True)
class Sources:
    paths: list[Path]
    first_format: Format | None
    nodes: int | None
    node_size: str | None
    options: TraceOptions
    history: str | None = None
    since: str = ""
    until: str = ""

    def scenario(self) -> Scenario:
        if self.history is not None:
            return self._from_history(self.history)
        if self.since or self.until:
            raise UserError("--since and --until choose jobs from a history; add --history")
        if not self.paths:
            raise UserError("there is nothing to simulate; name manifests, a snapshot or a trace, or give --history")
        formats = [self.first_format or format_of(self.paths[0]), *map(format_of, self.paths[1:])]
        traces = [(path, form) for path, form in zip(self.paths, formats, strict=True) if form]
        if len(traces) > 1:
            raise UserError(f"{traces[0][0]} and {traces[1][0]} are both traces; name one, or join them in one file")
        cluster = _from_manifests([path for path, form in zip(self.paths, formats, strict=True) if not form])
        if not traces:
            return self._shortened(self._with_nodes(cluster, None, None))
        path, form = traces[0]
        trace, is_swf = read_trace(path, form, self.options), form is Format.SWF
        cluster = self._with_nodes(cluster, trace.processors, assembly.PROCESSOR if is_swf else None)
        return assembly.with_trace(cluster, trace, makes_queues=not is_swf)

    def _from_history(self, option: str) -> Scenario:
        """The recorded nodes are used unless the files or the flags give any."""
        from moorage.history.location import locate
        from moorage.history.query import Query
        from moorage.simulator.inputs.history import read_past

        if self.first_format or any(map(format_of, self.paths)):
            raise UserError("a trace and --history both give the jobs; leave one out")
        past = read_past(locate(option), Query.read({"since": self.since, "until": self.until}, time.time()))
        cluster = _from_manifests(self.paths, takes_live_jobs=False)
        if not (self.nodes or self.node_size or any(each["kind"] == NODE.name for each in cluster.objects)):
            cluster = replace(cluster, objects=cluster.objects + past.nodes, notes=(*cluster.notes, past.note_on_nodes))
        cluster = self._with_nodes(cluster, None, None)
        notes = (*past.notes, "Unless --queues or a ConfigMap gives others, the queues are the scheduler's latest.")
        return self._shortened(assembly.with_jobs(cluster, past.jobs, notes, past.queues or ""))

    def _with_nodes(self, cluster: Scenario, logged_count: int | None, logged_size: dict[str, str] | None) -> Scenario:
        size = logged_size if self.node_size is None else assembly.node_size(self.node_size)
        present = {each["metadata"]["name"] for each in cluster.objects if each["kind"] == NODE.name}
        if present and self.nodes is None and self.node_size is None:
            return cluster
        count = self.nodes or (logged_count if self.node_size is None else None)
        if count and size:
            return replace(cluster, objects=cluster.objects + assembly.nodes(count, size, present))
        if count:
            raise UserError("--nodes needs the size of a node too, such as --node-size cpu=32,memory=128Gi,gpu=8")
        if self.node_size is not None:
            raise UserError("--node-size needs the number of nodes too; add --nodes")
        flags = "--nodes" if size else "--nodes and --node-size"
        raise UserError(f"there are no nodes to run on; give {flags}, or name a snapshot or a file of Node manifests")

    def _shortened(self, scenario: Scenario) -> Scenario:
        count = self.options.jobs_max
        if count is None or count >= len(scenario.jobs):
            return scenario
        first = sorted(scenario.jobs, key=lambda job: job.submit_s)[:count]
        return replace(scenario, jobs=tuple(first), notes=(*scenario.notes, f"Only the first {count:,} jobs are used."))


def _from_manifests(paths: list[Path], *, takes_live_jobs: bool = True) -> Scenario:
    if not paths:
        return Scenario((), ())
    from moorage.simulator.inputs import scenario_from_files

    for path in paths:
        _refuse_queue_file(path)
    return scenario_from_files(paths, takes_live_jobs=takes_live_jobs)

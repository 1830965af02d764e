"""Kept room in a sentence."""

from collections.abc import Collection, Mapping, Sequence

from moorage.engine.core.pod_info import NOMINATED, PodInfo
from moorage.engine.core.viewer import Viewer
from moorage.engine.placement.kept_room import KeptRoom
from moorage.model.resources import format_amount
from moorage.model.words import counted, in_words

NAMES_MAX = 3


def kept_for_another(viewer: Viewer, room: KeptRoom, now_s: float) -> str:
    return _kept_for(viewer.job_title(room.job), viewer, room, now_s)


def kept_for_it(viewer: Viewer, room: KeptRoom, now_s: float) -> str:
    return _kept_for("its gang" if room.job.gang else "it", viewer, room, now_s)


def nomination_in_words(viewer: Viewer, info: PodInfo) -> str:
    if not info.awaited and info.phase is NOMINATED:
        return f"Room is kept for it on {info.node}. It starts when Kubernetes has freed the devices there."
    if not info.awaited:
        return f"Room is kept for it on {info.node} until the rest of its gang have theirs."
    verb = "have" if len(info.awaited) > 1 else "has"
    return f"Room is kept for it on {info.node}. It starts when {pods_in_words(viewer, info.awaited)} {verb} gone."


def pods_in_words(viewer: Viewer, infos: Collection[PodInfo]) -> str:
    count, names = len(infos), viewer.pod_names(each.pod for each in infos)
    shown = names if len(names) == count <= NAMES_MAX else names[: NAMES_MAX - 1]
    if rest := count - len(shown):
        shown.append(f"{rest:,} more" if shown else counted(rest, "other pod"))
    return in_words(shown)


def _kept_for(owner: str, viewer: Viewer, room: KeptRoom, now_s: float) -> str:
    parts, nodes = [], list(room.nodes)
    if idle := room.idle:
        where = _nodes([node for node in nodes if room.nodes[node]]) if nodes else "any nodes that its pods can use"
        parts.append(f"{_amounts(idle)} on {where}")
    elif nodes:
        parts.append(f"what comes free on {_nodes(nodes)}")
    for limit, amounts in room.quotas.items():
        holder = limit.holder if viewer.sees_limit(limit, room.job) else "its user or group"
        parts.append(f"{_amounts(amounts)} of the maximum for {holder}")
    what = "; ".join(dict.fromkeys(parts)) or "what comes free"
    return f"{'Room' if nodes or idle else 'Quota'} is kept for {owner} {room.until.in_words(now_s)}: {what}."


def _amounts(amounts: Mapping[str, int]) -> str:
    return in_words([f"{format_amount(name, amount)} {name}" for name, amount in amounts.items()])


def _nodes(names: Sequence[str]) -> str:
    if len(names) > NAMES_MAX:
        return f"{len(names):,} nodes, such as {names[0]}"
    return f"node{'s' * (len(names) > 1)} {in_words(names)}"

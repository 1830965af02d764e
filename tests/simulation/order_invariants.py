"""What must be true of orders. They are read from the ConfigMap as the process was last told of it."""

import json
import math
from datetime import datetime

from moorage.engine.core.pod_info import NOMINATED
from moorage.engine.writers.conditions import Conditions
from moorage.model.kinds import CONFIG_MAP, NODE, POD
from moorage.model.selectors import matches, read_selector
from tests.orders import KEY


def check_start_obeys(process, info, node):
    orders, feats = _orders(process), process.simulation.feats
    assert not (hold := _hold_on(info, orders)), f"{info} starts against {hold}"
    for order in orders:
        if order["order"] == "reserve" and _is_reserved_from(process, info, node, order):
            raise AssertionError(f"{info} starts on {node}, against {order}")
    for order in info.payer.orders:
        feats[f"start after a {order.verb}"] += 1


def check_the_held(simulation):
    """Once all is calm, they keep no room, and buy no nodes."""
    orders, engine = _orders(simulation.scheduler), simulation.engine
    for info in (each for each in engine.pods.values() if each.application and each.is_pending):
        if hold := _hold_on(info, orders):
            condition = simulation.get(POD, info.pod.key).condition
            assert info.phase is not NOMINATED, f"{info} keeps a node against {hold}"
            assert not info.has_plan, f"{info} keeps room against {hold}"
            is_backing_off = engine.clock.is_set((Conditions, info.pod.uid))  # From the writes that the storm refused.
            assert is_backing_off or condition.reason == "SchedulingSkipped", (
                f"{info} says {condition} in spite of {hold}"
            )
            simulation.feats["a pod was held"] += 1


def _orders(process):
    source = process.engine.configuration.orders_source if KEY in process.told[CONFIG_MAP] else None
    return [json.loads(text) for text in source.data.values()] if source else []


def _hold_on(info, orders):
    gang, pod = info.gang, info.pod
    if info.is_swapped or (gang and (gang.is_half_started or gang.placeholder_for(info))):
        return None
    for order in orders:
        is_its_own = (order.get("application"), order.get("namespace")) == (info.payer.id_on_pods, pod.namespace)
        if order["order"] == "hold" and is_its_own and {pod.uid, pod.controller_uid} & set(order["owners"]):
            return order
        if order["order"] == "pause" and _is_in(info, order["queue"]) and not pod.constraints.required_node:
            return order
    return pod.annotations.hold.replace("false", "")


def _is_reserved_from(process, info, node, order):
    from_s, until_s = (datetime.fromisoformat(order[key]).timestamp() for key in ("from", "until"))
    now_s, limit = process.timeline.now_s, info.pod.time_limit
    if now_s >= until_s or info.pod.constraints.required_node or _is_in(info, order.get("forQueue")):
        return False
    end_s = math.inf if limit is None else 0 if limit.job else int(now_s) + limit.seconds
    return end_s > from_s and matches(read_selector(order["nodes"]), process.told[NODE][node].labels)


def _is_in(info, queue):
    return f"{info.leaf.path}.".startswith(f"{queue}.")

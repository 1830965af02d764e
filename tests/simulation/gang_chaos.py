"""What happens in the seeds that have gangs."""

from functools import partial
from itertools import count
from random import Random

from moorage.model.kinds import GROUP_KINDS, POD, POD_GROUPS, kind_of
from moorage.model.pod_groups import Dialect
from tests.simulation import gang_objects
from tests.simulation.network import creation, deletion, patch_of
from tests.simulation.search_invariants import check_small_gangs

JOBS = 4  # Of each style.
KINDS = [kind for kinds in GROUP_KINDS.values() for kind in kinds if not kind.api_version.endswith("v1alpha3")]


def furnish(chaos):
    """A name always stands for the same job, as when an operator starts one again."""
    chaos.jobs = {f"tg{number}": gang_objects.task_group_job(chaos.chance, f"tg{number}") for number in range(JOBS)}
    chaos.jobs |= {f"pg{number}": gang_objects.pod_group_job(chaos.chance, f"pg{number}") for number in range(JOBS)}
    chaos.jobs |= {f"tight{number}": gang_objects.tight_job(chaos.chance, f"tight{number}") for number in range(3)}
    chaos.jobs |= {f"pool{number}": gang_objects.pool_job(chaos.chance, f"pool{number}") for number in range(2)}
    chaos.jobs |= {f"native{number}": gang_objects.native_job(chaos.chance, f"native{number}") for number in range(2)}
    chaos.jobs |= {f"split{number}": gang_objects.subgroup_job(chaos.chance, f"split{number}") for number in range(2)}
    chaos.attempts = count(1)
    chaos.jobs = {name: gang_objects.next_attempt(waves, 0) for name, waves in chaos.jobs.items()}


def submit_job(chaos):
    """Or create whatever it has lost."""
    _submit(chaos, chaos.chance.choice(list(chaos.jobs)))


def restart_job(chaos):
    """Some members succeed first. The others are still stopping when the next attempt's pods come."""
    name = chaos.chance.choice(list(chaos.jobs))
    for kind, present in _objects_of(chaos, name):
        if kind is POD and present.node and chaos.chance.random() < 0.3:
            chaos.simulation.finish(present.key)
        elif kind is POD:
            chaos.server.delete_gracefully(present.key)
            chaos.simulation.kubelet.stop(present)
    chaos.jobs[name] = gang_objects.next_attempt(chaos.jobs[name], next(chaos.attempts))
    _submit(chaos, name)


def delete_job(chaos):
    for kind, present in _objects_of_any_job(chaos):
        chaos.server.delete(kind, present.key)


def finish_job(chaos):
    for kind, present in _objects_of_any_job(chaos):
        if kind is POD and present.node and not present.finished:
            chaos.simulation.finish(present.key)


def judge_gang_search(chaos):
    if chaos.simulation.scheduler is not None and chaos.simulation.engine.ready:
        check_small_gangs(chaos.simulation, Random(chaos.chance.random()))


def lose_placeholder(chaos):
    if placeholders := chaos.simulation.placeholders():
        lost = chaos.chance.choice(placeholders)
        if chaos.chance.random() < 0.7:
            chaos.server.delete(POD, lost.key)
        else:
            chaos.simulation.finish(lost.key, "Failed")


def edit_pod_group(chaos):
    kind = chaos.chance.choice(list(POD_GROUPS.values()))
    if group := chaos.any(kind):
        edits = [{"minMember": chaos.chance.randint(1, 4)}, {"minResources": {"cpu": str(chaos.chance.randint(0, 6))}}]
        chaos.server.patch(kind, group.key, {"spec": chaos.chance.choice(edits)})


def scale_native_group(chaos):
    kind = GROUP_KINDS[Dialect.KUBERNETES][0]
    if (group := chaos.any(kind)) and group.min_member:
        chaos.server.patch(
            kind, group.key, {"spec": {"schedulingPolicy": {"gang": {"minCount": chaos.chance.randint(1, 4)}}}}
        )


def delete_pod_group(chaos):
    chaos.delete_any(chaos.chance.choice(KINDS))


def lag_pod_groups(chaos):
    chaos.lag(chaos.chance.choice(KINDS))


def spoil_gang_writes(chaos):
    chaos.spoil(chaos.chance.choice([creation, creation, deletion(), deletion(), *map(patch_of, POD_GROUPS.values())]))


def _submit(chaos, name):
    def create(number):
        _create_missing(chaos, chaos.jobs[name][number])  # Of whichever attempt is the latest by then.

    create(0)
    for number in range(1, len(chaos.jobs[name])):
        chaos.simulation.timeline.after(chaos.chance.choice([0.01, 1, 5]), partial(create, number))


def _create_missing(chaos, wave):
    for manifest in wave:
        kind, present = _look_up(chaos, manifest)
        if present is None or (kind is POD and present.finished):
            chaos.replace(kind, manifest)


def _objects_of_any_job(chaos):
    return _objects_of(chaos, chaos.chance.choice(list(chaos.jobs)))


def _objects_of(chaos, name):
    found = (_look_up(chaos, manifest) for wave in chaos.jobs[name] for manifest in wave)
    return [(kind, present) for kind, present in found if present]


def _look_up(chaos, manifest):
    kind = kind_of(manifest["apiVersion"], manifest["kind"])
    return kind, chaos.simulation.get(kind, f"default/{manifest['metadata']['name']}")


HAPPENINGS = {
    submit_job: 14,
    restart_job: 4,
    judge_gang_search: 5,
    delete_job: 2,
    finish_job: 2,
    lose_placeholder: 1.5,
    edit_pod_group: 1,
    scale_native_group: 0.5,
    delete_pod_group: 0.5,
    lag_pod_groups: 0.5,
    spoil_gang_writes: 2,
}

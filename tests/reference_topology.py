"""Required topologies, the slow and obvious way. It knows levels that are one label each, and no Topology object."""

from collections import Counter

from moorage.model.kinds import NODE, find_group


def requests_of(facts, pod):
    """Each with its job. A pod that has not been through the engine lacks those of its PodGroup."""
    own = [(each.job, each.request) for each in pod.constraints.pod_sets]
    if pod.group is None or pod.is_placeholder or pod.annotations.task_groups:
        return own
    _, group = find_group(pod.namespace, pod.group, lambda kind, key: facts.objects.get(kind, {}).get(key))
    return own + [
        ((pod.namespace, *pod.group.identity), each) for each in (group.topology_for(pod.labels) if group else ())
    ]


def domains_of_peers(facts, job, request, label):
    peers = (each for each in facts.residents if not each.deleting and (job, request) in requests_of(facts, each))
    nodes = filter(None, (facts.objects[NODE].get(each.node) for each in peers))
    return Counter(node.labels[label] for node in nodes if label in node.labels)


def is_split(facts, pod):
    """As after a change of labels. The product then picks one domain, and any would do."""
    return any(len(domains_of_peers(facts, *each, each[1].required)) > 1 for each in requests_of(facts, pod))


def keeps_to_its_domain(facts, pod, node):
    for job, request in requests_of(facts, pod):
        if isinstance(label := request.required, str) and (
            label not in node.labels or set(domains_of_peers(facts, job, request, label)) - {node.labels[label]}
        ):
            return False
    return True


def completes_its_slice(facts, pod, node):
    """For pods without a rank."""
    for job, request in requests_of(facts, pod):
        for slicing in request.slicings:
            counts = domains_of_peers(facts, job, request, slicing.level)
            begun = {domain for domain, count in counts.items() if count % slicing.size}
            if slicing.level not in node.labels or (begun and node.labels[slicing.level] not in begun):
                return False
    return True

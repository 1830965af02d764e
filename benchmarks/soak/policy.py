"""All four functions of a policy, so that the soak covers the copies that the engine makes for them."""


def queue_key(queue):
    return queue.share


def job_key(job):
    return not job.has_waited(5), job.waiting["cpu"]


def node_score(pod, nodes):
    return nodes.free("memory") if pod.priority > 0 else None


def victim_cost(victims):
    return victims.request("cpu") * victims.unsaved_s

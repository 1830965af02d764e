"""Where a pod gets another application, queue or user than it asked for."""

from collections.abc import Iterator

from moorage.model.pod import Pod
from moorage.queues import identity
from moorage.queues.application import Application
from moorage.queues.placement import is_named_by


def surprises(pod: Pod, application: Application) -> Iterator[str]:
    """A Warning for each, for a pod that has just joined the application."""
    yield from identity.contradictions(pod)
    queue = application.queue
    if (requested := identity.requested_queue(pod)) and not is_named_by(requested, queue):
        is_first = application.originator == pod.uid
        why = "the placement rules gave it that" if is_first else f"application {application.id} is there already"
        yield f"The pod asks for queue {requested[:200]!r}, and is in {queue.path} because {why}."
    # A driver creates its executors under its own service account, and they are rightly charged to its user.
    if pod.annotations.user_info and pod.owner_uid not in application.pods:
        user, _ = identity.submitter(pod)
        if user != application.user:
            yield (
                f"The pod was submitted by {user[:200]!r}, and is charged to {application.user[:200]!r} "
                f"because that user began application {application.id}."
            )

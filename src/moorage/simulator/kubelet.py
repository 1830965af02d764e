"""A model of the kubelet's part in a deletion. The API server only marks a running pod, and leaves the rest to it."""

from collections.abc import Callable

from moorage.model.kinds import POD
from moorage.model.pod import Pod
from moorage.simulator.api_server import ApiServer
from moorage.simulator.timeline import Timeline


class Kubelet:
    def __init__(self, server: ApiServer, timeline: Timeline, stop_s: Callable[[], float]) -> None:
        self.stop_s = stop_s  # How long containers take to stop.
        self._server, self._timeline = server, timeline

    def stop(self, pod: Pod) -> None:
        if self._is_there(pod) and not self.lingers(pod):
            self.remove_after(self.stop_s(), pod)

    def lingers(self, pod: Pod) -> bool:
        """Whether its containers never stop."""
        return False

    def remove_after(self, delay_s: float, pod: Pod) -> None:
        self._timeline.after(delay_s, lambda: self._remove(pod))

    def _remove(self, pod: Pod) -> None:
        if self._is_there(pod):
            self._server.delete(POD, pod.key)

    def _is_there(self, pod: Pod) -> bool:
        present = self._server.objects[POD].get(pod.key)
        return present is not None and present.view.uid == pod.uid

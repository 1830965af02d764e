"""From a pod's JSON to its view."""

from msgspec import Raw, field

from moorage.model.constraints import (
    ANY_ADDRESS,
    TASK_GROUPS,
    UNCONSTRAINED,
    ClaimUse,
    Constraints,
    HostPort,
    NodeRules,
    Toleration,
)
from moorage.model.disks import DiskSources
from moorage.model.meta import Labels, Metadata, Wire, shared, shared_labels
from moorage.model.pod import Annotations, NotScheduled, Pod
from moorage.model.request import ContainerStatus, SizedSpec, effective_request
from moorage.model.selectors import NodeSelector, selector_for

TERMS_MAX = 2000  # Each costs a scan of the nodes, and one pod may not hold up the others.

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_POD_GROUP_LABEL = "scheduling.x-k8s.io/pod-group"


class _Metadata(Metadata, frozen=True):
    annotations: Annotations = Annotations()


class _NodeAffinity(Wire, frozen=True):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)


class _PodAffinity(Wire, frozen=True):
    required: tuple[Raw, ...] = field(default=(), name=_REQUIRED)


class _Affinity(Wire, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_affinity: _PodAffinity = _PodAffinity()
    pod_anti_affinity: _PodAffinity = _PodAffinity()


class _Spread(Wire, frozen=True):
    when_unsatisfiable: str = ""


class _ClaimSource(Wire, frozen=True):
    claim_name: str = ""


class _Volume(DiskSources, frozen=True):
    name: str = ""
    persistent_volume_claim: _ClaimSource | None = None
    ephemeral: Wire | None = None

    def claim_use(self, pod: Metadata) -> ClaimUse | None:
        if self.ephemeral:
            return ClaimUse(f"{pod.namespace}/{pod.name}-{self.name}", pod.uid)
        source = self.persistent_volume_claim
        return ClaimUse(f"{pod.namespace}/{source.claim_name}") if source else None


class _Spec(SizedSpec, frozen=True):
    scheduler_name: str = "default-scheduler"
    node_name: str = ""
    priority: int = 0
    scheduling_gates: tuple[Wire, ...] = ()
    node_selector: Labels = {}
    affinity: _Affinity = _Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[_Spread, ...] = ()
    volumes: tuple[_Volume, ...] = ()
    resource_claims: tuple[Wire, ...] = ()
    workload_ref: Wire | None = None


class _Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class _Status(Wire, frozen=True):
    phase: str = ""
    resize: str = ""
    conditions: tuple[_Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()

    @property
    def resize_infeasible(self) -> bool:
        pending = (condition.reason for condition in self.conditions if condition.type == "PodResizePending")
        return next(pending, self.resize) == "Infeasible"

    @property
    def not_scheduled(self) -> NotScheduled | None:
        for condition in self.conditions:
            if (condition.type, condition.status) == ("PodScheduled", "False"):
                return shared(NotScheduled(condition.reason, condition.message))
        return None


class PodJson(Wire, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()

    def view(self) -> Pod:
        meta, spec, status = self.metadata, self.spec, self.status
        statuses = status.container_statuses + status.init_container_statuses
        request = effective_request(spec, statuses, resize_infeasible=status.resize_infeasible)
        rules = NodeRules(selector_for(spec.node_selector), spec.affinity.node_affinity.required, spec.tolerations)
        return Pod(
            *meta.identity,
            created_s=int(meta.creation_timestamp.timestamp()) if meta.creation_timestamp else 0,
            scheduler=shared(spec.scheduler_name),
            request=shared(request),
            labels=shared_labels(meta.labels),
            annotations=shared(meta.annotations),
            node_rules=shared(rules),
            constraints=self._constraints(rules.term_count + len(request.others)),
            priority=spec.priority,
            node=shared(spec.node_name),
            gated=bool(spec.scheduling_gates),
            deleting=meta.deletion_timestamp is not None,
            finished=status.phase in ("Succeeded", "Failed"),
            condition=status.not_scheduled,
        )

    def _constraints(self, other_terms: int) -> Constraints:
        volumes, ports = self.spec.volumes, self._host_ports()
        constraints = Constraints(
            host_ports=ports,
            claims=tuple(dict.fromkeys(use for volume in volumes if (use := volume.claim_use(self.metadata)))),
            disks=tuple(use for volume in volumes for use in volume.inline_uses),
            attachables=tuple(attachable for volume in volumes if (attachable := volume.attachable)),
            unsupported=self._unsupported(other_terms + len(ports) + len(volumes)),
        )
        return UNCONSTRAINED if constraints == UNCONSTRAINED else shared(constraints)

    def _host_ports(self) -> tuple[HostPort, ...]:
        sidecars = (container for container in self.spec.init_containers if container.is_sidecar)
        return tuple(
            HostPort(port.host_port, port.protocol or "TCP", port.host_ip or ANY_ADDRESS)
            for container in (*self.spec.containers, *sidecars)
            for port in container.ports
            if port.host_port > 0
        )

    def _unsupported(self, terms: int) -> tuple[str, ...]:
        meta, spec = self.metadata, self.spec
        uses = {
            "inter-pod affinity": spec.affinity.pod_affinity.required or spec.affinity.pod_anti_affinity.required,
            "topology spread": any(s.when_unsatisfiable == "DoNotSchedule" for s in spec.topology_spread_constraints),
            "resource claims": spec.resource_claims,
            TASK_GROUPS: meta.annotations.task_groups or meta.annotations.task_group_name,
            "pod groups": spec.workload_ref or meta.annotations.volcano_group or _POD_GROUP_LABEL in meta.labels,
            f"more than {TERMS_MAX:,} selector terms, ports, volumes and resources": terms > TERMS_MAX,
        }
        return tuple(rule for rule, used in uses.items() if used)

"""One walk over a partition's queues, which checks each against its relatives and resolves what it inherits."""

from collections import Counter
from dataclasses import dataclass, replace

from moorage.config.queues.acls import NOBODY, read_acl
from moorage.config.queues.amounts import VCORE, excesses, guarantee, in_engine_names, read_amounts
from moorage.config.queues.document import ChildTemplate, Queue, Resources, path_below
from moorage.config.queues.findings import Findings, quoted
from moorage.config.queues.limits import LimitReader
from moorage.config.queues.names import QUEUE_NAME_REMEDY
from moorage.config.queues.properties import handed_down, queue_properties, template_properties
from moorage.config.queues.schema import QUEUE_NAME, ROOT, Acl, Properties, QueueSpec, Template
from moorage.config.queues.scope import overlaid
from moorage.model.resources import MEMORY, PODS

_NO_TEMPLATE = ChildTemplate()


@dataclass(frozen=True, slots=True)
class _Inheritance:
    properties: Properties
    template: Template | None = None
    open_at: str = ""  # The ancestor that admits everyone, if there is one.


def read_tree(root: Queue, findings: Findings) -> QueueSpec:
    walk = _Walk()
    spec, _ = walk.queue(root, _Inheritance(Properties()), findings.about(ROOT))
    if not walk.has_acl:
        problem = "No queue has an ACL, so every application will be rejected."
        findings.about(ROOT).warning(root.line(), problem, "To admit everyone, give the root submitacl: '*'.")
    return spec


class _Walk:
    def __init__(self) -> None:
        self.has_acl = False
        self._limits = LimitReader()
        self._ceiling: dict[str, int] = {}  # For each resource, the nearest maximum above.
        self._ceiling_at: dict[str, str] = {}  # And the queue that sets it.

    def queue(self, queue: Queue, above: _Inheritance, findings: Findings) -> tuple[QueueSpec, dict[str, int]]:
        """With the spec comes what the queue takes out of its parent's guarantee."""
        path = findings.queue
        guaranteed, maximum = _resources(queue.resources, findings)
        self._check_bounds(queue.resources, guaranteed, maximum, findings)
        submit_acl, admin_acl = self._acls(queue, above.open_at, findings)
        properties = queue_properties(queue, above.properties, findings)
        template = _template(queue, above.template, findings)
        open_at = above.open_at or (path if submit_acl.everyone or admin_acl.everyone else "")
        with self._limits.inside(queue, maximum, findings) as (user_limits, group_limits):
            children, promised = self._children(queue, maximum, _Inheritance(properties, template, open_at), findings)
        _check_guarantee(queue, promised, guaranteed, findings)
        spec = QueueSpec(
            name=path.rpartition(".")[2],
            path=path,
            is_parent=queue.is_parent,
            guaranteed=guarantee(guaranteed),
            maximum=in_engine_names(maximum),
            max_applications=queue.maxapplications,
            properties=properties,
            submit_acl=submit_acl,
            admin_acl=admin_acl,
            template=template,
            user_limits=user_limits,
            group_limits=group_limits,
            children=tuple(children),
        )
        return spec, guaranteed if any(guaranteed.values()) else promised

    def _children(
        self, parent: Queue, maximum: dict[str, int], own: _Inheritance, findings: Findings
    ) -> tuple[list[QueueSpec], Counter[str]]:
        """With the specs comes the sum of what they are guaranteed."""
        if not parent.queues:
            return [], Counter()
        specs, promised = [], Counter[str]()
        below = replace(own, properties=handed_down(own.properties))
        first_by_name: dict[str, Queue] = {}
        with overlaid(self._ceiling, maximum), overlaid(self._ceiling_at, dict.fromkeys(maximum, findings.queue)):
            for child in parent.queues:
                about_child = findings.about(path_below(findings.queue, child.name))
                _check_name(child, first_by_name.setdefault(child.name.lower(), child), about_child)
                _check_applications(child, parent.maxapplications, about_child)
                spec, promise = self.queue(child, below, about_child)
                specs.append(spec)
                promised.update(promise)
            self._check_room(parent, promised, findings)
        return specs, promised

    def _acls(self, queue: Queue, open_at: str, findings: Findings) -> tuple[Acl, Acl]:
        submit, admin = read_acl(queue, "submitacl", findings), read_acl(queue, "adminacl", findings)
        self.has_acl |= bool(queue.submitacl or queue.adminacl or queue.source.is_faulty)
        if open_at and submit != NOBODY and not submit.everyone:
            problem = f"submitacl keeps nobody out, because {open_at} admits everyone."
            findings.warning(
                queue.line("submitacl"), problem, "Move the '*' from there to the queues that are for all."
            )
        return submit, admin

    def _check_bounds(
        self, resources: Resources, guaranteed: dict[str, int], maximum: dict[str, int], findings: Findings
    ) -> None:
        for name, excess in excesses(guaranteed, maximum):
            problem = f"The guarantee is above the maximum: {excess}."
            findings.error(resources.line("guaranteed", name), problem, "Lower the guarantee, or raise the maximum.")
        for name, excess in excesses(maximum, self._ceiling):
            problem = f"The maximum is above that of {self._ceiling_at[name]}: {excess}."
            findings.error(resources.line("max", name), problem, "Lower this one, or raise that one.")

    def _check_room(self, queue: Queue, promised: dict[str, int], findings: Findings) -> None:
        for name, excess in excesses(promised, self._ceiling):
            problem = f"The children's guarantees add up to more than {self._ceiling_at[name]} may have: {excess}."
            line = queue.resources.line("max", name) if name in queue.resources.max else queue.line()
            findings.error(line, problem, "Lower them, or raise that maximum.")


def _check_guarantee(queue: Queue, promised: dict[str, int], guaranteed: dict[str, int], findings: Findings) -> None:
    for name, excess in excesses(promised, guaranteed):
        problem = f"The children's guarantees add up to more than this queue's: {excess}."
        findings.error(queue.resources.line("guaranteed", name), problem, "Lower theirs, or raise this one.")


def _resources(resources: Resources, findings: Findings) -> tuple[dict[str, int], dict[str, int]]:
    guaranteed, maximum = read_amounts(resources, "guaranteed", findings), read_amounts(resources, "max", findings)
    if maximum.keys() & {VCORE, MEMORY, PODS} and not any(maximum.values()) and not resources.source.is_faulty:
        problem = "This maximum of zero stops the queue's pods, where YuniKorn reads it as no maximum."
        findings.warning(resources.line("max"), problem, "To set no limit, leave max out.")
    return guaranteed, maximum


def _template(queue: Queue, inherited: Template | None, findings: Findings) -> Template | None:
    written = queue.childtemplate
    if not queue.is_parent:
        if written != _NO_TEMPLATE:
            problem = "childtemplate has no effect on a leaf."
            findings.warning(queue.line("childtemplate"), problem, "Add parent: true, or remove the template.")
        return None
    guaranteed, maximum = _resources(written.resources, findings)
    properties = template_properties(written, findings)
    if not (guaranteed or maximum or properties.shown or written.maxapplications):
        return inherited
    return Template(guarantee(guaranteed), in_engine_names(maximum), written.maxapplications, properties)


def _check_name(queue: Queue, first_of_that_name: Queue, findings: Findings) -> None:
    line = queue.line("name")
    if not queue.name:
        if not queue.source.is_faulty:
            findings.error(line, "The queue has no name.", "Give it one, in quotes if it is null or starts with #.")
    elif not QUEUE_NAME.fullmatch(queue.name):
        findings.error(line, f"{quoted(queue.name)} is not a queue name.", QUEUE_NAME_REMEDY)
    elif first_of_that_name is not queue:
        problem = f"The queue on line {first_of_that_name.line('name')} has the same name, apart from any capitals."
        findings.error(line, problem, "Rename or remove one.")


def _check_applications(queue: Queue, parents: int, findings: Findings) -> None:
    remedy = f"Set maxapplications to at most {parents}."
    if 0 < parents < queue.maxapplications:
        problem = f"The queue allows {queue.maxapplications} applications, but its parent only {parents}."
        findings.error(queue.line("maxapplications"), problem, remedy)
    elif parents and not queue.maxapplications and not queue.source.is_faulty:
        findings.error(queue.line("maxapplications"), "The parent limits applications, so this queue must too.", remedy)

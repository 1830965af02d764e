"""Who answers `moorage explain`: the files alone if they describe a cluster, and otherwise a running scheduler."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from moorage.cli.output import warn
from moorage.engine.explain.answer import Answer
from moorage.engine.explain.explainer import Explainer
from moorage.engine.explain.question import Question
from moorage.engine.explain.supposing import engine_of
from moorage.manifests.bundle import Bundle
from moorage.manifests.documents import Document
from moorage.manifests.files import read
from moorage.model.errors import UserError
from moorage.model.kinds import NODE, POD
from moorage.service import collector


@dataclass(frozen=True, slots=True)
class Inquiry:
    names: list[str]
    namespace: str
    server: str | None
    kubeconfig: Path | None
    scheduler_namespace: str | None

    def about_cluster(self, manifests: bytes | None = None) -> Answer:
        from moorage.cli.remote import Remote, question
        from moorage.web.explain import PATH

        call = question(PATH, {"namespace": self.namespace, "pod": self.names}, manifests)
        return Remote(self.server, self.kubeconfig, self.scheduler_namespace).ask(call, Answer)

    def about_files(self, paths: list[Path]) -> Answer:
        with collector.collecting_seldom():
            files = read(paths)
            documents = files.all_documents
            for note in files.left_out.told():
                warn(note)
            if self.server is None and any(document.kind == NODE.name for document in documents):
                return self._answer_from(self._bundle(documents))
        manifests = b"\n".join(_encoded(each) for each in documents if not _is_the_clusters_to_say(each))
        if not self._bundle(documents).pods:  # Faults are found here, where the files' names and lines are known.
            raise UserError("the files hold no pod, no workload and no node")
        return self.about_cluster(manifests)

    def _bundle(self, documents: list[Document]) -> Bundle:
        return Bundle(documents, self.namespace or "default")

    def _answer_from(self, bundle: Bundle) -> Answer:
        question = Question(self.names, self.namespace)
        explainer = Explainer(engine_of(bundle.others({}, {}), bundle.pods.values()), company=bundle.company)
        pods, not_found = question.among(bundle.pods.values())
        return Answer([explainer.explain(pod, bundle.notes[pod.uid]) for pod in pods], not_found)


def _is_the_clusters_to_say(document: Document) -> bool:
    """Its nodes, and what runs on them."""
    spec = document.body.get("spec")
    return document.kind == NODE.name or (document.kind == POD.name and isinstance(spec, dict) and "nodeName" in spec)


def _encoded(document: Document) -> bytes:
    with document.blamed():
        return msgspec.json.encode(document.body)

"""What the engine has been told to do, and telling the administrator what came of it."""

from moorage.config.findings import Finding
from moorage.config.queues.reader import BUILT_IN
from moorage.config.revision import Revision, revise
from moorage.config.settings import Settings
from moorage.config.syntax import trimmed
from moorage.engine.clock import Clock
from moorage.engine.commands import Announce, Log
from moorage.engine.outbox import Outbox
from moorage.model.config_map import ConfigMap
from moorage.model.kinds import CONFIG_MAP

_LOGGER = "core.config"


class Configuration:
    def __init__(self, scheduler_names: frozenset[str], clock: Clock, outbox: Outbox) -> None:
        self.scheduler_names = scheduler_names
        self.revision = Revision()
        self.queues = BUILT_IN
        self._config_maps: dict[str, ConfigMap] = {}  # By name.
        self._clock, self._outbox = clock, outbox

    @property
    def settings(self) -> Settings:
        return self.revision.settings

    def stage(self, key: str, config_map: ConfigMap | None) -> None:
        """Nothing changes before `reload`, so that a list which brings both ConfigMaps is applied as one."""
        name = key.rpartition("/")[2]
        if config_map is None:
            self._config_maps.pop(name, None)
        else:
            self._config_maps[name] = config_map

    def reload(self) -> None:
        before = self.revision
        after = self.revision = revise(before, self._config_maps)
        if changed := after.keys_changed_since(before):
            self._outbox.info(_LOGGER, "configuration applied", keys=changed)
        reported = set(before.findings)
        for finding in after.findings:
            if finding not in reported:
                self._report(finding)
        document = after.queue_document
        if document and document != before.queue_document and trimmed(document.text):
            message = "queue documents are not read yet; the built-in queues are in force"
            self._outbox.warn(_LOGGER, message, config_map=document.config_map)

    def _report(self, finding: Finding) -> None:
        reason = "InvalidConfiguration" if finding.is_error else "IgnoredConfiguration"
        self._outbox.send(Log("error" if finding.is_error else "warning", _LOGGER, str(finding), {}))
        if (subject := self._config_maps.get(finding.config_map)) is not None:
            self._outbox.send(Announce(CONFIG_MAP, subject, "Warning", reason, str(finding), self._clock.now_s))

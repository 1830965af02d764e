"""From the configuration in force, and the ConfigMaps as they now are, to the next configuration."""

import reprlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from moorage.config import keys
from moorage.config.findings import Finding
from moorage.config.layers import Entry, Unreadable, merge, unread_binary_keys
from moorage.config.settings import Settings
from moorage.config.syntax import BadValueError
from moorage.model.config_map import ConfigMap

_brief = reprlib.Repr()
_brief.maxstring = 60


@dataclass(frozen=True, slots=True)
class Revision:
    entries: dict[str, Entry] = field(default_factory=dict)  # The last good value of each key.
    settings: Settings = field(default_factory=Settings)  # The same object for as long as it is equal.
    findings: tuple[Finding, ...] = ()

    @property
    def queue_document(self) -> Entry | None:
        """The text is exactly as written, so that its line numbers hold."""
        return self.entries.get(f"{self.settings.policy_group}.yaml")

    @property
    def has_unreadable_queue_document(self) -> bool:
        key = f"{self.settings.policy_group}.yaml"
        return any(finding.is_error and finding.key.lower() == f"{key}.gz".lower() for finding in self.findings)

    def keys_changed_since(self, before: "Revision") -> list[str]:
        old, new = _texts(before.entries), _texts(self.entries)
        return sorted({name for name, _ in old.items() ^ new.items()})


def revise(before: Revision, config_maps: Mapping[str, ConfigMap]) -> Revision:
    """`config_maps` is by name. Giving the same ones again changes nothing."""
    after = _read(before, config_maps)
    if before.settings.hot_refresh or after.settings.hot_refresh:
        return after
    # What a restart would read is still checked, so that it holds no surprise.
    return replace(before, findings=(*after.findings, *_held_back(before, after)))


def refused_values(config_maps: Mapping[str, ConfigMap]) -> list[Finding]:
    """The errors alone, for a change that is only proposed and so puts nothing in force."""
    judged = (_judge(name, given) for name, given in merge(config_maps).items())
    return [each for each in judged if isinstance(each, Finding)]


def _read(before: Revision, config_maps: Mapping[str, ConfigMap]) -> Revision:
    entries: dict[str, Entry] = {}
    findings = unread_binary_keys(config_maps)
    for name, given in merge(config_maps).items():
        judged = _judge(name, given)
        if isinstance(judged, Finding):
            findings.append(_with_consequence(judged, before.entries.get(name)))
        if entry := judged if isinstance(judged, Entry) else before.entries.get(name):
            entries[name] = entry
        if keys.is_mistyped(name):
            findings.append(_unknown(name, given.config_map))
    settings = keys.settings_from(_texts(entries))
    return Revision(entries, before.settings if settings == before.settings else settings, tuple(findings))


def _judge(name: str, given: Entry | Unreadable) -> Entry | Finding:
    if isinstance(given, Unreadable):
        return Finding(given.config_map, given.key, given.problem, is_error=True)
    try:
        keys.value_of(name, given.text)
    except BadValueError as expected:
        problem = f"cannot be {_brief.repr(given.text)}. Write {expected}, or remove the key."
        return Finding(given.config_map, name, problem, is_error=True)
    return given


def _with_consequence(error: Finding, last_good: Entry | None) -> Finding:
    in_force = f"the last good value, {_brief.repr(last_good.text)}," if last_good else "the default"
    return replace(error, problem=f"{error.problem} Until then {in_force} is in force.")


def _unknown(name: str, config_map: str) -> Finding:
    advice = f"Did you mean {meant}?" if (meant := keys.nearest(name)) else "Correct or remove it."
    return Finding(config_map, name, f"is not a known key, and has no effect. {advice}")


def _held_back(before: Revision, after: Revision) -> Iterator[Finding]:
    if changed := after.keys_changed_since(before):
        problem = f"is off, so changes to {', '.join(changed)} wait. Set it to true, or restart the scheduler."
        yield Finding(after.entries[keys.HOT_REFRESH].config_map, keys.HOT_REFRESH, problem)


def _texts(entries: Mapping[str, Entry]) -> dict[str, str]:
    return {name: entry.text for name, entry in entries.items()}

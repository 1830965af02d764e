"""From the configuration in force, and the ConfigMaps as they now are, to the next configuration."""

import reprlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from moorage.config import keys
from moorage.config.findings import Finding
from moorage.config.keys import KEYS, IfBad
from moorage.config.layers import Entry, Unreadable, merge, unread_binary_keys
from moorage.config.settings import Settings
from moorage.config.syntax import BadValueError
from moorage.model.config_map import ConfigMap

_DOCUMENT = ".yaml"
_USUAL_DOCUMENT = Settings().policy_group + _DOCUMENT

_brief = reprlib.Repr()
_brief.maxstring = 60


@dataclass(frozen=True, slots=True)
class Revision:
    entries: dict[str, Entry] = field(default_factory=dict)  # The last good value of each key.
    settings: Settings = field(default_factory=Settings)  # The same object for as long as it is equal.
    findings: tuple[Finding, ...] = ()
    # The keys that have been bad since the start, and so have no last good value. None before the first reading.
    unsettled: dict[str, Finding] | None = None

    @property
    def queue_document(self) -> Entry | None:
        """The text is exactly as written, so that its line numbers hold."""
        return self.entries.get(f"{self.settings.policy_group}.yaml")

    @property
    def has_unreadable_queue_document(self) -> bool:
        """A document was meant, and cannot be unpacked or found."""
        names = f"{self.settings.policy_group}.yaml.gz".lower(), keys.POLICY_GROUP.lower()
        return any(finding.is_error and finding.key.lower() in names for finding in self.findings)

    @property
    def halts_scheduling(self) -> bool:
        return any(KEYS[name].if_bad is IfBad.HALT for name in self.unsettled or ())

    def doubt_about(self, *settings: str) -> Finding | None:
        """Why one of these fields of `settings` cannot be what the administrator meant."""
        return next((error for name, error in (self.unsettled or {}).items() if KEYS[name].setting in settings), None)

    def keys_changed_since(self, before: "Revision") -> list[str]:
        old, new = _texts(before.entries), _texts(self.entries)
        return sorted({name for name, _ in old.items() ^ new.items()})


def revise(before: Revision, config_maps: Mapping[str, ConfigMap]) -> Revision:
    """`config_maps` is by name. Giving the same ones again changes nothing."""
    after = _read(before, config_maps)
    if before.settings.hot_refresh or after.settings.hot_refresh or before.unsettled:  # No pause holds up a repair.
        return after
    # What a restart would read is still checked, so that it holds no surprise.
    return replace(before, findings=(*after.findings, *_held_back(before, after)))


def review(config_maps: Mapping[str, ConfigMap]) -> list[Finding]:
    """The check of ConfigMaps that are only proposed, and so put nothing in force. The queue document is not read."""
    merged = merge(config_maps)
    judged = (_judge(name, given) for name, given in merged.items())
    errors = [each for each in judged if isinstance(each, Finding)]
    return [*errors, *_missing_document(merged), *_warnings(config_maps, merged)]


def _read(before: Revision, config_maps: Mapping[str, ConfigMap]) -> Revision:
    entries: dict[str, Entry] = {}
    unsettled: dict[str, Finding] = {}
    findings, merged = [], merge(config_maps)
    for name, given in merged.items():
        judged = _judge(name, given)
        if isinstance(judged, Entry):
            entries[name] = judged
        elif last_good := before.entries.get(name):
            entries[name] = last_good
            findings.append(_until_then(judged, f"the last good value, {_brief.repr(last_good.text)}, is in force"))
        elif name in KEYS and (before.unsettled is None or name in before.unsettled):
            unsettled[name] = judged
            findings.append(_until_then(judged, _consequence(KEYS[name])))
        else:
            is_document = name.endswith(_DOCUMENT)
            findings.append(judged if is_document else _until_then(judged, IfBad.DEFAULT.value))
    findings += (_until_then(error, "no queues are read") for error in _missing_document(merged))
    findings += _warnings(config_maps, merged)
    stand_ins = {name: text for name in unsettled if (text := KEYS[name].stand_in) is not None}
    settings = keys.settings_from(_texts(entries) | stand_ins)
    return Revision(entries, before.settings if settings == before.settings else settings, tuple(findings), unsettled)


def _judge(name: str, given: Entry | Unreadable) -> Entry | Finding:
    if isinstance(given, Unreadable):
        return Finding(given.config_map, given.key, given.problem, is_error=True)
    try:
        keys.value_of(name, given.text)
    except BadValueError as expected:
        problem = f"cannot be {_brief.repr(given.text)}. Write {expected}, or remove the key."
        return Finding(given.config_map, name, problem, is_error=True)
    return given


def _missing_document(merged: Mapping[str, Entry | Unreadable]) -> Iterator[Finding]:
    """A slip in the group's name would put the built-in queues, which have no limits, in place of those written."""
    group = merged.get(keys.POLICY_GROUP)
    written = sorted(name for name in merged if name.endswith(_DOCUMENT))
    if isinstance(group, Entry) and written:
        name = keys.value_of(keys.POLICY_GROUP, group.text)
        if name + _DOCUMENT not in (_USUAL_DOCUMENT, *written):
            problem = (
                f"names the queue document {_brief.repr(name + _DOCUMENT)}, but there is only {_brief.repr(written)}. "
                "Correct the name, or add the document."
            )
            yield Finding(group.config_map, keys.POLICY_GROUP, problem, is_error=True)


def _consequence(key: keys.Key) -> str:
    is_replaced = key.if_bad is IfBad.DEFAULT and key.stand_in is not None
    return f"the strictest value, {key.stand_in!r}, is in force" if is_replaced else key.if_bad.value


def _until_then(error: Finding, consequence: str) -> Finding:
    return replace(error, problem=f"{error.problem} Until then {consequence}.")


def _warnings(config_maps: Mapping[str, ConfigMap], merged: Mapping[str, Entry | Unreadable]) -> Iterator[Finding]:
    yield from unread_binary_keys(config_maps)
    has_no_document = not merged.keys() & {keys.POLICY_GROUP, _USUAL_DOCUMENT}
    for name, given in merged.items():
        if keys.is_mistyped(name):
            advice = f"Did you mean {meant}?" if (meant := keys.nearest(name)) else "Correct or remove it."
            yield Finding(given.config_map, name, f"is not a known key, and has no effect. {advice}")
        elif has_no_document and name.lower().endswith((_DOCUMENT, ".yml")):
            problem = f"is not read, so the built-in queues apply. Did you mean {_USUAL_DOCUMENT}?"
            yield Finding(given.config_map, name, problem)


def _held_back(before: Revision, after: Revision) -> Iterator[Finding]:
    if changed := after.keys_changed_since(before):
        problem = f"is off, so changes to {', '.join(changed)} wait. Set it to true, or restart the scheduler."
        yield Finding(after.entries[keys.HOT_REFRESH].config_map, keys.HOT_REFRESH, problem)


def _texts(entries: Mapping[str, Entry]) -> dict[str, str]:
    return {name: entry.text for name, entry in entries.items()}

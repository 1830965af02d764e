"""A record as a whole, outside the scheduler: to carry it in a snapshot, and to make one up for the demo."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from moorage.engine.usage import record
from moorage.engine.usage.days import RECALLED_DAYS, Rows, day_of
from moorage.engine.usage.predictor import Predictor, without_image
from moorage.engine.usage.record import Checkpoint, FairSharePart, UnreadableError
from moorage.model.config_map import ConfigMap
from moorage.model.kinds import CONFIG_MAP
from moorage.model.steps import at_once


class Past(NamedTuple):
    checkpoint: Checkpoint
    archived_days: Mapping[int, bytes]

    @classmethod
    def read(cls, stored: Mapping[str, ConfigMap], name: str = record.DEFAULT_NAME) -> Self | None:
        """From ConfigMaps by name. None if there is no record. Raises `UnreadableError`, which names the ConfigMap."""
        if name not in stored:
            return None
        each, days = name, dict[int, bytes]()
        try:
            checkpoint = record.read_checkpoint(stored[name])
            for each in record.names_of(name)[1:]:
                days |= record.read_archive(stored[each]) if each in stored else {}
        except UnreadableError as error:
            raise UnreadableError(f"ConfigMap {each} {error}") from None
        return cls(checkpoint, days)

    @classmethod
    def of_days(cls, days: Mapping[int, Rows], as_of_s: int) -> Self:
        today = day_of(as_of_s)
        checkpoint = Checkpoint(as_of_s, days.get(today, {}), FairSharePart(), [])
        return cls(checkpoint, {day: at_once(record.pack_day(rows)) for day, rows in days.items() if day < today})

    def predictor(self) -> Predictor:
        predictor = Predictor()
        predictor.restore(self.checkpoint.run_times)
        return predictor

    def for_sharing(self) -> Self:
        """Only the days that any decision goes by, and no container images."""
        first = day_of(self.checkpoint.as_of_s) - RECALLED_DAYS
        latest: dict[object, record.RunRow] = {}
        for user, family, size, limit_s, times_s in self.checkpoint.run_times:
            likeness = user, without_image(family), size, limit_s
            latest.setdefault(likeness, (*likeness, times_s))
        days = {day: packed for day, packed in self.archived_days.items() if day >= first}
        return type(self)(self.checkpoint._replace(run_times=list(latest.values())), days)

    def config_maps(self, namespace: str) -> Iterator[dict[str, Any]]:
        """Under the default names. All days are in one archive, which only a real API server would find too large."""
        as_of_s, rows, fair_share, run_times = self.checkpoint
        parts = {
            record.key_of(day_of(as_of_s)): at_once(record.pack_day(rows)),
            record.FAIR_SHARE: at_once(record.pack_fair_share(fair_share.queues, fair_share.rows)),
            record.RUN_TIMES: at_once(record.pack_run_times(run_times)),
        }
        days = {record.key_of(day): packed for day, packed in sorted(self.archived_days.items())}
        contents = (record.checkpoint_data(as_of_s), parts), ({"version": record.VERSION}, days)
        for name, (data, binary) in zip(record.names_of(record.DEFAULT_NAME), contents, strict=False):
            head = {"apiVersion": "v1", "kind": CONFIG_MAP.name, "metadata": {"name": name, "namespace": namespace}}
            yield head | {"data": data, "binaryData": binary}

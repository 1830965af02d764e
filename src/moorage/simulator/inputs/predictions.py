"""How long a snapshot's pods have yet to run, going by the usage record that came with them."""

from dataclasses import replace
from typing import cast

from moorage.engine.view import Past, UnreadableError, raised
from moorage.manifests.naming import view_of
from moorage.manifests.notes import Notes
from moorage.model.config_map import ConfigMap
from moorage.model.errors import UserError
from moorage.model.kinds import CONFIG_MAP
from moorage.queues.identity import submitter
from moorage.simulator.inputs.batches import Batch
from moorage.simulator.inputs.inventory import Inventory


class Predictions:
    def __init__(self, inventory: Inventory, notes: Notes) -> None:
        """Raises `UserError`."""
        stored = {
            each.metadata.name: cast("ConfigMap", view_of(each.document)) for each in inventory.of(CONFIG_MAP.name)
        }
        try:
            past = Past.read(stored)
        except UnreadableError as error:
            raise UserError(f"the usage record cannot be read: {error}; take the snapshot again") from None
        self._predictor, self._notes = past.predictor() if past else None, notes
        if past:
            notes.add("Fair share and budgets start from the usage on record.")

    def applied_to(self, batch: Batch, job_size: int) -> Batch:
        """As in the scheduler's own estimates, a time limit says more than a guess does."""
        if self._predictor is None or batch.elapsed_s is None:
            return batch
        prediction = self._predictor.predict_for(batch.sample, submitter(batch.sample)[0], job_size)
        if prediction is None or not (prediction.runs or batch.run_s is None):
            return batch
        left_s = raised(prediction.typical_s, batch.elapsed_s) - batch.elapsed_s
        if batch.run_s is not None and batch.run_s <= left_s:
            return batch
        if prediction.runs:
            self._notes.add("Run times are predicted from earlier runs of similar pods.", batch.name)
        else:
            self._notes.add("Run times are guessed for pods with no time limit and no earlier run.", batch.name)
        return replace(batch, run_s=left_s)

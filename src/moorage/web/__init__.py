"""The HTTP port. `app` puts the parts together.

- YuniKorn's interface: `rest`, `events`, `metrics`, `config`, `health`, `samples` and the `chargeback` line.
- Moorage's own: `dashboard`, `tables`, `explain`, `usage`, `history` and `shadow`.
- What several of those work out from the engine: `sums`, `public_ids` and `units`.
- Who may read which of those: `access`.
- HTTP itself: `responses`, `compression`, `conventions`, and a standby's `relay`.
- Keeping all of it out of the scheduler's way: `pacing`.
"""

"""What would manifests and snapshots ask of a cluster? They become a scenario."""

from moorage.simulator.inputs.files import scenario_from_files

__all__ = ["scenario_from_files"]

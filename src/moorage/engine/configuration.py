"""What the engine has been told to do."""

from moorage.config.settings import Settings


class Configuration:
    def __init__(self, scheduler_names: frozenset[str]) -> None:
        self.scheduler_names = scheduler_names
        self.settings = Settings()

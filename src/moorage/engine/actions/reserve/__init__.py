"""Who may keep room while they wait."""

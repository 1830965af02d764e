"""Which waiting gangs may keep a part of their room."""

"""Why a pod waits. Nothing here changes the engine, and no decision depends on it."""

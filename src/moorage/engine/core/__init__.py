"""The things that the engine reasons about, and the little machinery that all its parts share."""

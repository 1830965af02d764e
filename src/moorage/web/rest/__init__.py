"""YuniKorn's REST API: its routes, and the documents in its spelling."""

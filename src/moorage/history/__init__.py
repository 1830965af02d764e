"""What ran, for whom, and how did it end? A record in SQL that no decision depends on.

    facts ─▶ recorder ─ notes ─▶ keeper ─ batches ─▶ writer ─▶ database ─▶ reader ─▶ API, commands, replay
             on the event loop                       in threads

Only `database`, `tables`, `writer` and `reader` import SQLAlchemy, and nothing imports those until it needs them.
"""

"""Reading `queues.yaml`.

    text ── decoding ──▶ document (as written) ── partition, tree, rules, ... ──▶ schema (resolved)

`reader` is the way in, with `read_queues` and `BUILT_IN`. `schema` is what comes out.
"""

"""Who may read what.

- `gate` is the one rule that every request passes. It works out who is asking, and turns away whom a route is not for.
- `audience` is how a route says whom it is for. A route that says nothing is for administrators.
- `verdicts` asks Kubernetes about a token or a ticket, and bounds what that costs.
- `origins` decides which websites a browser lets read the answers.
"""

"""How the webhook knows the API server, which presents no credentials unless its own flags say so.

The registered paths end in a secret. Only those who may read the webhook configurations or the Secret can learn it.
"""

import re
import secrets
from collections.abc import Mapping

KEY = "moorage-token"  # In the Secret, which all replicas share.
_FORM = re.compile(rb"[0-9a-f]{32}")


def renewal(stored: Mapping[str, bytes]) -> dict[str, bytes]:
    """Takes the Secret's data, and returns what has to be written to it."""
    return {} if _FORM.fullmatch(stored.get(KEY, b"")) else {KEY: secrets.token_hex(16).encode()}


class Token:
    def __init__(self) -> None:
        self.text = secrets.token_hex(16)  # Nobody knows this one, which serves until the Secret is read.

    def admits(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), self.text.encode())

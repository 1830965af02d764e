"""Where a history is kept. No message repeats what the user wrote for a URL, since that may hold a password."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from moorage.model.errors import UserError

VARIABLE = "MOORAGE_HISTORY"
KEPT_DAYS = 400

_SQLITE = "sqlite:///"
_POSTGRESQL = "postgresql", "postgres", "postgresql+psycopg"
_NO_URL = (
    "the history's address is neither a path nor a URL such as postgresql://USER@HOST:5432/DATABASE; "
    "in a password, write / ? # as %2F %3F %23"
)


class HistoryError(UserError):
    """The history cannot be read or written. The message has no credentials in it."""


@dataclass(frozen=True, slots=True)
class Server:
    host: str | None
    port: int | None
    database: str | None
    user: str | None
    password: str | None = field(repr=False)
    options: dict[str, str] = field(repr=False)  # libpq's, such as `sslmode`.

    @property
    def secrets(self) -> list[str]:
        return [each for each in (self.password, self.options.get("password"), self.options.get("sslpassword")) if each]

    def __str__(self) -> str:
        return f"postgresql://{self.host or ''}{f':{self.port}' if self.port else ''}/{self.database or ''}"


Location = Path | Server  # A path is an SQLite file.


def locate(option: str) -> Location:
    """From the value of `--history`, which may be empty. Raises `HistoryError`."""
    if not option:
        given = os.environ.get(VARIABLE, "").strip()
        return _parsed(given) if given else _usual_file()
    location = _parsed(option)
    if isinstance(location, Server) and location.secrets:
        raise HistoryError(
            "a password in --history can be read by every user of this machine; "
            f"put the URL in ${VARIABLE} and give --history no value, or put the password in $PGPASSWORD"
        )
    return location


def _usual_file() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "moorage" / "history.db"


def _parsed(text: str) -> Location:
    if text.startswith(_SQLITE):
        return Path(text.removeprefix(_SQLITE)).expanduser().absolute()
    if "://" not in text and "password=" not in text:
        return Path(text).expanduser().absolute()
    try:
        url = urlsplit(text)
        port = url.port
    except ValueError:
        raise HistoryError(_NO_URL) from None
    # An @ further on means that a password has ended the host's part early, and is now taken for other parts.
    if url.scheme not in _POSTGRESQL or "@" in url.path + url.query + url.fragment:
        raise HistoryError(_NO_URL)
    host, database, user, password = (
        unquote(part) if part else None for part in (url.hostname, url.path[1:], url.username, url.password)
    )
    return Server(host, port, database, user, password, dict(parse_qsl(url.query)))

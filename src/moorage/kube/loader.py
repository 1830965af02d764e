"""The bridge to the official client's credential loaders, which are all that we use of that package."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from moorage.kube.credentials import Credentials, Tls
from moorage.kube.proxy import is_http_url, proxy_for
from moorage.model.errors import UserError

_Result = TypeVar("_Result")


@dataclass
class Loaded:
    """What a loader fills in. The client's own `Configuration` would also set up logging and guess at proxies."""

    host: str = ""
    api_key: dict[str, str] = field(default_factory=dict, repr=False)
    ssl_ca_cert: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    verify_ssl: bool = True
    tls_server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)

    def credentials(self) -> Credentials:
        if not is_http_url(self.host) or "@" in self.host:
            raise UserError("the cluster's server is not a URL like https://HOST:6443; correct it")
        client_pem = b"\n".join(Path(name).read_bytes() for name in (self.cert_file, self.key_file) if name)
        authority_pem = Path(self.ssl_ca_cert).read_bytes() if self.ssl_ca_cert else None
        return Credentials(
            self.host,
            Tls(authority_pem, client_pem, self.verify_ssl, self.tls_server_name or None),
            self.api_key.get("BearerToken", "").strip(),  # A token file usually ends in a newline.
            proxy_for(self.host, self.proxy),
        )


async def in_thread(load: Callable[[], _Result]) -> _Result:
    """Like `asyncio.to_thread`, except that a call which hangs cannot keep the process from exiting."""
    result: Future[_Result] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(load())
        except Exception as error:  # noqa: BLE001 - It is raised again in the caller.
            result.set_exception(error)

    threading.Thread(target=work, name="credentials", daemon=True).start()
    return await asyncio.wrap_future(result)

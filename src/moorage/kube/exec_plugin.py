"""Credential plugins, as in a kubeconfig's `exec`.

We run them ourselves, because the official loader would wait for ever, let them prompt, and only log their failures.
"""

import asyncio
import os
import signal
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from moorage.kube.credentials import Credentials, bearer
from moorage.model.errors import UserError

PLUGIN_DEADLINE_S = 30
_RENEW_WITHIN_S = 90  # Longer than the time between reloads, so that no credential expires in use.


class _Variable(Struct, frozen=True):
    name: str
    value: str = ""


class ExecConfig(Struct, frozen=True, rename="camel"):
    api_version: str
    command: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    provide_cluster_info: bool = False
    install_hint: str = ""


class Grant(Struct, frozen=True, rename="camel"):
    """The `status` of an ExecCredential."""

    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None

    @property
    def expiring(self) -> bool:
        expiry = self.expiration_timestamp
        return expiry is not None and expiry.timestamp() < time.time() + _RENEW_WITHIN_S

    def added_to(self, credentials: Credentials) -> Credentials:
        if self.client_certificate_data:
            client_pem = f"{self.client_certificate_data}\n{self.client_key_data}".encode()
            credentials = replace(credentials, tls=replace(credentials.tls, client_pem=client_pem))
        return replace(credentials, authorization=bearer(self.token)) if self.token else credentials


class _ExecCredential(Struct, frozen=True):
    status: Grant


@dataclass(frozen=True, slots=True, repr=False)
class ExecPlugin:
    config: ExecConfig
    folder: Path  # That of its kubeconfig, where a relative command starts.
    cluster: dict[str, Any]  # What the plugin is told of the cluster, if it asks.

    async def run(self, deadline_s: float) -> Grant:
        process = await self._start()
        try:
            async with asyncio.timeout(deadline_s):
                output, complaints = await process.communicate()
        except TimeoutError:
            raise self._failure(f"gave no answer in {deadline_s:g} s", "log in first: it cannot prompt here") from None
        finally:
            await _end(process)
        if process.returncode:
            said = " ".join(complaints.decode(errors="replace").split())[-300:] or "no message"
            raise self._failure(f"exited with status {process.returncode} ({said})", "log in again, or correct it")
        return self._parse(output)

    async def _start(self) -> Process:
        config = self.config
        command = self.folder / config.command if "/" in config.command else config.command
        try:
            return await asyncio.create_subprocess_exec(
                command,
                *config.args or (),
                env=self._environment(),
                stdin=DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
                start_new_session=True,
            )
        except OSError as error:
            remedy = " ".join(config.install_hint.split()) or "install it, or correct exec.command"
            raise self._failure(f"cannot be started ({error.strerror})", remedy) from None

    def _environment(self) -> dict[str, str]:
        spec = {"interactive": False} | ({"cluster": self.cluster} if self.config.provide_cluster_info else {})
        request = {"apiVersion": self.config.api_version, "kind": "ExecCredential", "spec": spec}
        variables = {variable.name: variable.value for variable in self.config.env or ()}
        return {**os.environ, **variables, "KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode()}

    def _parse(self, output: bytes) -> Grant:
        with suppress(msgspec.DecodeError):  # The output is never quoted, as there may be a secret in it.
            grant = msgspec.json.decode(output, type=_ExecCredential).status
            if grant.token or grant.client_certificate_data:
                return grant
        raise self._failure("printed no ExecCredential with a token or a certificate", "check its arguments")

    def _failure(self, cause: str, remedy: str) -> UserError:
        return UserError(f"the credential plugin {self.config.command} {cause}; {remedy}")


async def _end(process: Process) -> None:
    """Leave nothing running of a plugin that we gave up on. It is often a script with children."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()

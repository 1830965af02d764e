"""Finds the Kubernetes programs, and installs them from conda-forge when this machine has none."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from moorage.model.errors import UserError
from moorage.sandbox.process import last_words

KUBERNETES_VERSION = "1.34"
PACKAGES = (f"kubernetes-server={KUBERNETES_VERSION}", f"kubernetes-client={KUBERNETES_VERSION}", "etcd")
INSTALLERS = ("micromamba", "mamba", "conda")
REMEDY = "put etcd and the Kubernetes programs on PATH or in the folder that KUBEBUILDER_ASSETS names"


def find_binary(name: str) -> Path:
    """Look in `$KUBEBUILDER_ASSETS`, then on PATH, then in our cache, which is filled on first use."""
    assets = os.environ.get("KUBEBUILDER_ASSETS", "")
    found = shutil.which(name, path=assets) or shutil.which(name) or shutil.which(name, path=_installed(name))
    if not found:
        raise UserError(f"{name} is missing from {_prefix()}: delete that folder, or {REMEDY}")
    return Path(found).absolute()


def _prefix() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "moorage" / f"kubernetes-{KUBERNETES_VERSION}"


def _installed(wanted: str) -> Path:
    prefix = _prefix()
    complete = prefix / "complete"  # Written last, so that an interrupted installation does not count.
    if complete.exists():
        return prefix / "bin"
    installer = next(filter(None, map(shutil.which, INSTALLERS)), None)
    if not installer:
        raise UserError(f"{wanted} was not found: install micromamba, mamba or conda to have it fetched, or {REMEDY}")
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():  # Another process may have finished while we waited for the lock.
                _install(Path(installer), prefix)
                complete.touch()
    except OSError as error:
        raise UserError(f"cannot install into {prefix} ({error.strerror}): set XDG_CACHE_HOME, or {REMEDY}") from error
    return prefix / "bin"


def _install(installer: Path, prefix: Path) -> None:
    sys.stderr.write(f"Installing Kubernetes {KUBERNETES_VERSION} from conda-forge into {prefix}. This happens once.\n")
    shutil.rmtree(prefix, ignore_errors=True)
    result = subprocess.run(  # noqa: S603
        [installer, "create", "--yes", "--prefix", prefix, "--override-channels", "--channel=conda-forge", *PACKAGES],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if result.returncode:
        raise UserError(f"{installer.name} could not install Kubernetes ({last_words(result.stdout)}): {REMEDY}")

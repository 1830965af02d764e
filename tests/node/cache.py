"""What takes long to make is kept between runs, and made again when what it is made from changes."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from moorage.model.errors import UserError
from moorage.sandbox.binaries import KUBERNETES

FOLDER = KUBERNETES.prefix.with_name("nodes")
DEBIAN_RELEASE = "bookworm"  # It has the version of Python that the Dockerfile's base has.
PACKAGE_OF = {
    "buildah": "buildah",
    "depmod": "kmod",
    "java": "default-jre-headless",
    "mke2fs": "e2fsprogs",
    "mmdebstrap": "mmdebstrap",
    "qemu-system-x86_64": "qemu-system-x86",
    "socat": "socat",
}
_SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin"
_OUTPUT_SHOWN = 2000


def check_programs():
    if missing := [package for name, package in PACKAGE_OF.items() if not shutil.which(name, path=_SEARCH_PATH)]:
        raise UserError(f"real nodes need more programs; on Debian: apt-get install {' '.join(missing)}")


def cached(name, inputs, make):
    """The folder that `make` has filled. `inputs` are strings and files."""
    digest = hashlib.sha256()
    for each in inputs:
        digest.update(str(each).encode() + (each.read_bytes() if isinstance(each, Path) else b""))
    home = FOLDER / name
    folder, unfinished = home / digest.hexdigest()[:16], home / "unfinished"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"Making {folder}", file=sys.stderr)
            if home.exists():
                shutil.rmtree(home)
            unfinished.mkdir(parents=True)
            make(unfinished)
            unfinished.rename(folder)
    return folder


def run(program, *arguments):
    command = [shutil.which(program, path=_SEARCH_PATH), *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        output = done.stdout[-_OUTPUT_SHOWN:] + done.stderr[-_OUTPUT_SHOWN:]
        raise UserError(f"{program} exited with status {done.returncode}:\n{output}")
    return done.stdout


def unpack_debian(packages, root):
    """Only the files of these packages and of their dependencies. No package's script runs."""
    root.mkdir(parents=True)
    run("mmdebstrap", "--mode=chrootless", "--variant=extract", f"--include={packages}", DEBIAN_RELEASE, root)
    write_files(root, {"etc/passwd": "root:x:0:0::/root:/bin/sh\n", "etc/group": "root:x:0:\n"})


def write_files(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def make_disk(root, disk, size):
    """The file is sparse, so the size is only a limit."""
    run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, disk, size)

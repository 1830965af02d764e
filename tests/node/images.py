"""The guests' container images, each on a disk of its own.

Under emulation containerd takes minutes to unpack a large image. So a disk has the image's files unpacked, and a stub
with the image's configuration and one small file. The guest imports the stub, and mounts the files over its only layer.
"""

import hashlib
import io
import json
import re
import shutil
import sys
import tarfile
import tempfile
import tomllib
from functools import partial
from pathlib import Path

from tests.deploy.helm import CHECKOUT
from tests.node.cache import cached, make_disk, run, unpack_debian, write_files

BUSYBOX = "localhost/busybox:1"
MOORAGE = "localhost/moorage"
MOORAGE_TAGS = "old", "new"  # Of one image, so that there is something to upgrade to.

_THIS = Path(__file__)
_DOCKERFILE, _PROJECT, _CONSTRAINTS = (CHECKOUT / name for name in ("Dockerfile", "pyproject.toml", "constraints.txt"))
_BASE = "localhost/base"
_BASE_PACKAGES = "base-files,binutils,coreutils,dash,findutils,grep,libc-bin,libstdc++6,netbase,python3-venv,tzdata"
_BASE_DOCKERFILE = "FROM scratch\nCOPY root /\nENV PATH=/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8\n"


def busybox_image():
    """Without a command it does what Kubernetes' pause image does, so it also serves sandboxes and placeholders."""

    def make(folder):
        root = folder / "content/root"
        unpack_debian("busybox-static,catatonit", root)
        for applet in set(run(root / "bin/busybox", "--list").split()) - {"busybox"}:
            (root / "bin" / applet).symlink_to("busybox")
        settings = {"Entrypoint": ["catatonit", "-P"], "Env": ["PATH=/bin:/usr/bin"], "User": "65535:65535"}
        pack(folder, [BUSYBOX], settings)

    return cached("busybox", [_THIS], make)


def moorage_image():
    """What buildah makes of the Dockerfile. The image's files are in `content/root`."""
    sources = sorted(path for path in (CHECKOUT / "src").rglob("*") if path.is_file() and path.suffix != ".pyc")
    return cached("moorage", [_THIS, _DOCKERFILE, CHECKOUT / ".dockerignore", _PROJECT, _CONSTRAINTS, *sources], _build)


def pack(folder, names, settings):
    """Make `disk` of the files in `content/root`."""
    layer = tar({"stub": names[0].encode()})  # Equal layers would share one snapshot.
    layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    config = {"architecture": "amd64", "os": "linux", "config": settings, "rootfs": layers}
    manifest = [{"Config": "config.json", "RepoTags": names, "Layers": ["layer.tar"]}]
    stub = {"manifest.json": json.dumps(manifest).encode(), "config.json": json.dumps(config).encode()}
    (folder / "content/stub.tar").write_bytes(tar(stub | {"layer.tar": layer}))
    make_disk(folder / "content", folder / "disk", "2G")


def tar(contents):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in contents.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def _build(folder):
    """With chroot isolation buildah needs no container runtime."""
    base, wheels = _base(), _wheels()
    with tempfile.TemporaryDirectory(dir=folder) as store:
        buildah = partial(run, "buildah", "--storage-driver=vfs", f"--root={store}/root", f"--runroot={store}/run")
        build = partial(buildah, "build", "--isolation=chroot", "--pull-never")
        build(f"--tag={_BASE}", base)
        output = f"--output=type=local,dest={folder}/content/root"
        build(f"--tag={MOORAGE}", f"--build-arg=BASE={_BASE}", f"--volume={wheels}:/wheels:ro", output, CHECKOUT)
        settings = json.loads(buildah("inspect", "--type=image", MOORAGE))["OCIv1"]["config"]
    pack(folder, [f"{MOORAGE}:{tag}" for tag in MOORAGE_TAGS], settings)


def _base():
    """A stand-in for the Dockerfile's base, so that no image registry is needed. Its pip installs from /wheels."""

    def make(folder):
        unpack_debian(_BASE_PACKAGES, folder / "root")
        (folder / "root/usr/bin/python").symlink_to("python3")
        shutil.rmtree(folder / "root/usr/share/locale")
        pip_settings = "[global]\nno-index = true\nfind-links = /wheels\n"
        write_files(folder, {"Dockerfile": _BASE_DOCKERFILE, "root/etc/pip.conf": pip_settings})

    return cached("base", [_THIS], make)


def _wheels():
    """This machine's pip fetches them, since it knows the way to a package index."""
    dockerfile, described = _DOCKERFILE.read_text(), tomllib.loads(_PROJECT.read_text())
    python, extras = re.search(r"BASE=python:([\d.]+)", dockerfile)[1], re.search(r"'\.\[(.+)\]'", dockerfile)[1]
    wanted = [*described["build-system"]["requires"], *described["project"]["dependencies"]]
    for extra in extras.split(","):
        wanted += described["project"]["optional-dependencies"][extra]
    options = f"--python-version={python}", "--only-binary=:all:", f"--constraint={_CONSTRAINTS}"

    def make(folder):
        run(sys.executable, "-m", "pip", "download", f"--dest={folder}", *options, *wanted)

    return cached("wheels", [python, _CONSTRAINTS, *wanted], make)

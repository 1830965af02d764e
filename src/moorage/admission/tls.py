"""The listener's TLS, whose certificate can be changed while it serves."""

import os
import ssl
import sys
import tempfile


def server_context() -> ssl.SSLContext:
    """Every handshake fails until `present` is called."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    return context


def present(context: ssl.SSLContext, pem: bytes) -> None:
    """Use this key and certificate for new connections. `ssl` reads only files, and a pod may have nowhere to write."""
    if sys.platform == "linux":
        with os.fdopen(os.memfd_create("certificate"), "wb", buffering=0) as memory:
            memory.write(pem)
            context.load_cert_chain(f"/proc/self/fd/{memory.fileno()}")
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(pem)
            context.load_cert_chain(file.name)

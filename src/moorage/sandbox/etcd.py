"""The control plane's etcd."""

import ssl

import trustme

from moorage.sandbox.binaries import command_line
from moorage.sandbox.client import answers
from moorage.sandbox.workspace import LOOPBACK, Workspace

BYTES_MAX = 8 * 2**30


class Etcd:
    """Ready once it is constructed. It ends with its workspace.

    Any user of the machine can connect to a loopback port, so both ports demand a client certificate. The authority
    is etcd's own, because a certificate that names a user of the API server must not open its storage.
    """

    def __init__(self, workspace: Workspace) -> None:
        authority = trustme.CA()
        issued = authority.issue_cert(LOOPBACK)  # It serves etcd and its clients alike.
        self.authority_file = workspace.write("etcd-ca.crt", authority.cert_pem.bytes())
        self.certificate_file = workspace.write("etcd.crt", issued.cert_chain_pems[0].bytes())
        self.key_file = workspace.write("etcd.key", issued.private_key_pem.bytes())
        self.tls = ssl.create_default_context(cafile=self.authority_file)
        self.tls.load_cert_chain(self.certificate_file, self.key_file)
        self.url = f"https://{LOOPBACK}:{workspace.reserve_port()}"
        self.peer_url = f"https://{LOOPBACK}:{workspace.reserve_port()}"
        tls_flags = {
            "cert-file": self.certificate_file,
            "key-file": self.key_file,
            "trusted-ca-file": self.authority_file,
            "client-cert-auth": "true",
        }
        flags = {
            "data-dir": workspace.folder / "etcd",
            "listen-client-urls": self.url,
            "advertise-client-urls": self.url,
            "listen-peer-urls": self.peer_url,
            "initial-advertise-peer-urls": self.peer_url,
            "initial-cluster": f"default={self.peer_url}",
            "quota-backend-bytes": BYTES_MAX,
            "heartbeat-interval": 20,  # A lone member still waits for an election at its start.
            "election-timeout": 200,
            **tls_flags,
            **{f"peer-{name}": value for name, value in tls_flags.items()},
        }
        process = workspace.spawn("etcd", command_line("etcd", flags))
        process.wait_until(lambda: answers(f"{self.url}/health", self.tls))

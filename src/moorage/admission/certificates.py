"""Two certificate authorities that take turns, kept as YuniKorn keeps them, and the certificate that we serve."""

import ipaddress
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LIFETIME = timedelta(days=365)
RENEWAL = timedelta(days=90)  # An authority with less left is replaced.
_CLOCK_SKEW = timedelta(minutes=5)
_KEY_BITS = 2048  # As Kubernetes' own authorities have. YuniKorn reads no other kind than RSA.
_SLOTS = ("cacert1.pem", "cakey1.pem"), ("cacert2.pem", "cakey2.pem")


@dataclass(frozen=True, slots=True)
class Authority:
    certificate: x509.Certificate
    key: rsa.RSAPrivateKey

    @property
    def pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def expiry(self) -> datetime:
        return self.certificate.not_valid_after_utc


def renew(secret: Mapping[str, bytes], now: datetime) -> tuple[list[Authority], dict[str, bytes]]:
    """Both authorities, and the keys of the Secret that must be written for that."""
    found = [_read(secret.get(certificate, b""), secret.get(key, b"")) for certificate, key in _SLOTS]
    authorities = [each if each and each.expiry - now > RENEWAL else None for each in found]
    changes: dict[str, bytes] = {}
    for slot in (1, 0):
        if authorities[slot] is None:
            # They must never be due together, so that one is always trusted while the other is replaced.
            other, expiry = authorities[1 - slot], now + LIFETIME
            if other and abs(other.expiry - expiry) < RENEWAL:
                expiry = now + LIFETIME / 2
            made = authorities[slot] = _create(now, expiry)
            changes.update(zip(_SLOTS[slot], (made.pem, _key_pem(made.key)), strict=True))
    return [each for each in authorities if each], changes


def choose_signer(authorities: Sequence[Authority], trusted: bytes) -> Authority:
    """The one that lasts longer, but not before the API server has it: `trusted` is the bundle that is registered."""
    return max(authorities, key=lambda each: (each.pem in trusted, each.expiry))


def issue(signer: Authority, hosts: Sequence[str], now: datetime) -> bytes:
    """A server's key and certificate, in PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _draft(_name("webhook"), key.public_key(), now, signer.expiry)
        .issuer_name(signer.certificate.subject)
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(_key_identifier(signer.certificate), critical=False)
        .sign(signer.key, hashes.SHA256())
    )
    return _key_pem(key) + certificate.public_bytes(serialization.Encoding.PEM)


@lru_cache(maxsize=2 * len(_SLOTS))  # Loading tests the primes, which takes long for one of YuniKorn's keys.
def _read(certificate_pem: bytes, key_pem: bytes) -> Authority | None:
    try:
        certificate = x509.load_pem_x509_certificate(certificate_pem)
        key = serialization.load_pem_private_key(key_pem, password=None)
        is_authority = certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
        if is_authority and isinstance(key, rsa.RSAPrivateKey) and key.public_key() == certificate.public_key():
            return Authority(certificate, key)
    except (ValueError, TypeError, UnsupportedAlgorithm, x509.ExtensionNotFound):
        pass
    return None


def _create(now: datetime, expiry: datetime) -> Authority:
    key = rsa.generate_private_key(65537, _KEY_BITS)
    name = _name(f"authority until {expiry.astimezone(UTC):%Y-%m-%d}")
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        _draft(name, key.public_key(), now, expiry)
        .issuer_name(name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
        .sign(key, hashes.SHA256())
    )
    return Authority(certificate, key)


def _draft(
    subject: x509.Name, key: rsa.RSAPublicKey | ec.EllipticCurvePublicKey, now: datetime, expiry: datetime
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(expiry)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )


def _key_identifier(issuer: x509.Certificate) -> x509.AuthorityKeyIdentifier:
    """As the issuer states it: there is more than one way to derive it from a key."""
    for extension in issuer.extensions:
        if isinstance(extension.value, x509.SubjectKeyIdentifier):
            return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(extension.value)
    return x509.AuthorityKeyIdentifier(None, [x509.DirectoryName(issuer.issuer)], issuer.serial_number)


def _name(role: str) -> x509.Name:
    organisation = x509.NameAttribute(NameOID.ORGANIZATION_NAME, "yunikorn.apache.org")
    return x509.Name([organisation, x509.NameAttribute(NameOID.COMMON_NAME, f"Moorage {role}")])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _key_pem(key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey) -> bytes:
    pkcs1 = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, pkcs1, serialization.NoEncryption())

"""The two authorities, over the years."""

from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.x509.verification import PolicyBuilder, Store

from moorage.admission.certificates import choose_signer, issue, renew

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def bundle(authorities):
    return b"".join(each.pem for each in authorities)


def verify(served, trusted, now):
    policy = PolicyBuilder().store(Store(x509.load_pem_x509_certificates(trusted))).time(now)
    policy.build_server_verifier(x509.DNSName("hook.ns.svc")).verify(x509.load_pem_x509_certificate(served), [])


@pytest.fixture(scope="module")
def secret():
    return renew({}, NOW)[1]


def test_an_empty_secret_is_filled_as_yunikorn_would_and_then_left_alone(secret):
    authorities, changes = renew(secret, NOW)
    assert ([(each.expiry - NOW).days for each in authorities], changes) == ([182, 365], {})
    assert sorted(secret) == ["cacert1.pem", "cacert2.pem", "cakey1.pem", "cakey2.pem"]
    assert secret["cakey1.pem"].startswith(b"-----BEGIN RSA PRIVATE KEY-----")


@pytest.mark.parametrize("damage", ["missing", "garbled", "mismatched"])
def test_a_damaged_authority_is_replaced_and_not_due_together_with_the_other(secret, damage):
    key = {"missing": b"", "garbled": secret["cakey1.pem"][:-99], "mismatched": secret["cakey2.pem"]}[damage]
    (first, second), changes = renew(secret | {"cakey1.pem": key}, NOW)
    assert sorted(changes) == ["cacert1.pem", "cakey1.pem"]
    assert second.expiry - first.expiry > timedelta(days=90)


def test_through_every_rotation_what_is_served_is_trusted_by_the_old_bundle_and_the_new(secret):
    authorities, _ = renew(secret, NOW)
    served = issue(choose_signer(authorities, b""), ["hook.ns.svc", "::1"], NOW)
    rotations = 0
    for day in range(0, 1000, 10):
        now, registered = NOW + timedelta(days=day), bundle(authorities)
        authorities, changes = renew(secret, now)
        secret, rotations = secret | changes, rotations + bool(changes)
        verify(served, bundle(authorities), now)  # That of a replica which has not looked yet.
        served = issue(choose_signer(authorities, registered), ["hook.ns.svc"], now)
        verify(served, registered, now)
        verify(served, bundle(authorities), now)
    assert rotations >= 5


def test_an_authority_of_yunikorns_is_kept_and_signed_with(secret):
    """Go names it by its organisation alone, and may derive its key identifier in another way than we do."""
    key = renew(secret, NOW)[0][1].key
    name = x509.Name.from_rfc4514_string("O=yunikorn.apache.org")
    identifier = x509.SubjectKeyIdentifier(b"another derivation..")
    theirs = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, NOW, NOW + timedelta(days=300))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.KeyUsage(True, False, False, False, False, True, False, False, False), critical=True)
        .add_extension(identifier, critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    authorities, changes = renew(secret | {"cacert2.pem": theirs}, NOW)
    served = issue(choose_signer(authorities, theirs), ["hook.ns.svc"], NOW)
    assert not changes
    verify(served, theirs, NOW)
    stated = x509.load_pem_x509_certificate(served).extensions.get_extension_for_class(x509.AuthorityKeyIdentifier)
    assert stated.value.key_identifier == identifier.digest

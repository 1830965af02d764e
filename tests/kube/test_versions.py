from pathlib import Path

import pytest

from moorage.kube.versions import OLDEST, SUPPORTED, risk_of

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.parametrize("version", ["v1.29.0", "v1.31.4-eks-2d5f260", "v1.33.1+k3s1", "v1.37.0-gke.1"])
def test_a_providers_suffix_makes_no_difference(version):
    assert risk_of(version) == ""


@pytest.mark.parametrize(
    ("version", "risk"),
    [
        ("v1.28.15", "upgrade Kubernetes"),
        ("v1.4.0", "upgrade Kubernetes"),
        ("v1.38.0", "upgrade Moorage"),
        ("", "read"),
    ],
)
def test_any_other_version_has_its_risk(version, risk):
    assert risk in risk_of(version)


def test_the_manual_and_the_chart_state_the_same_range():
    assert all(SUPPORTED in (CHECKOUT / page).read_text() for page in ("README.md", "docs/install.md"))
    assert 'kubeVersion: ">={}.{}.0-0"'.format(*OLDEST) in (CHECKOUT / "deploy/helm/Chart.yaml").read_text()

"""What the chart makes of its `http` values. tests/cluster/test_tickets.py runs the result."""

from tests.deploy.helm import CHART, IMAGE, helm, render


def settings(values):
    return render(values)["ConfigMap", "yunikorn-defaults"]["data"] or {}


def test_the_port_is_closed_unless_a_value_or_a_setting_opens_it():
    opened = {"anonymous": True, "allowedOrigins": ["https://a.example", "https://b.example"]}
    assert settings({}) == {}
    assert settings({"http": opened, "yunikornDefaults": {"log.level": "WARN"}}) == {
        "moorage.http.anonymous": "true",
        "moorage.http.allowedOrigins": "https://a.example,https://b.example",
        "log.level": "WARN",
    }
    overruled = {"http": {"anonymous": True}, "yunikornDefaults": {"moorage.http.anonymous": False}}
    assert settings(overruled) == {"moorage.http.anonymous": "false"}


def test_with_a_certificate_every_client_of_the_port_is_told_to_use_tls():
    ingress = {"enabled": True, "hosts": [{"host": "queues.example.com"}]}
    objects = render({"http": {"tlsSecret": "serving"}, "serviceMonitor": {"enabled": True}, "ingress": ingress})
    pod = objects["Deployment", "yunikorn-scheduler"]["spec"]["template"]["spec"]
    [container], [endpoint] = pod["containers"], objects["ServiceMonitor", "moorage-scheduler"]["spec"]["endpoints"]
    assert {container[f"{kind}Probe"]["httpGet"]["scheme"] for kind in ("startup", "liveness", "readiness")} == {
        "HTTPS"
    }
    assert f"--tls-cert-file={container['volumeMounts'][1]['mountPath']}/tls.crt" in container["args"]
    assert pod["volumes"][1] == {"name": "tls", "secret": {"secretName": "serving"}}
    assert {port["appProtocol"] for port in objects["Service", "yunikorn-service"]["spec"]["ports"]} == {"https"}
    assert (endpoint["scheme"], endpoint["tlsConfig"]["serverName"]) == ("https", "yunikorn-service.yunikorn.svc")
    assert list(objects["Ingress", "yunikorn-ingress"]["metadata"]["annotations"].values()) == ["HTTPS"]


def test_prometheus_can_be_given_a_token():
    authorization = {"credentials": {"name": "scraper", "key": "token"}}
    objects = render({"serviceMonitor": {"enabled": True, "endpoint": {"authorization": authorization}}})
    assert objects["ServiceMonitor", "moorage-scheduler"]["spec"]["endpoints"][0]["authorization"] == authorization


def test_a_cluster_without_admission_policies_issues_no_tickets():
    rendered = [helm("template", CHART, f"--kube-version={version}", values=IMAGE) for version in ("1.29.4", "1.30.1")]
    assert ["moorage-ticket" in text for text in rendered] == [False, True]

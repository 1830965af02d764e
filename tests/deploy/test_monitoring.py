import json
from itertools import product

import pytest
import yaml

from tests.prometheus import MONITORING, promtool


@pytest.mark.parametrize("command", ["check rules alerts.yaml", "test rules alerts.test.yaml"])
def test_promtool_passes_the_alert_rules(command):
    result = promtool(*command.split())
    assert result.returncode == 0, result.stdout


def test_every_alert_is_tested_and_in_the_manual():
    tested = yaml.safe_load((MONITORING / "alerts.test.yaml").read_text())["tests"]
    firing = {each["alertname"] for test in tested for each in test["alert_rule_test"] if each.get("exp_alerts")}
    [group] = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"]
    manual = (MONITORING.parents[1] / "docs/monitoring.md").read_text()

    assert firing == {rule["alert"] for rule in group["rules"]}
    assert [alert for alert in firing if f"`{alert}`" not in manual] == []


def test_the_panels_tile_the_dashboard_and_use_the_chosen_data_source():
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    boxes = [panel["gridPos"] for panel in panels]
    cells = [(box["x"] + x, box["y"] + y) for box in boxes for x, y in product(range(box["w"]), range(box["h"]))]

    assert sorted(cells) == list(product(range(24), range(len(cells) // 24)))
    assert {panel["datasource"]["uid"] for panel in panels if panel["type"] != "row"} == {"${datasource}"}

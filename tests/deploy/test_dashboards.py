import subprocess
import sys
from pathlib import Path

import yaml

from support.compose import Container
from support.dashboards import FOLDER, load
from support.servers import ROOT


def contents(folder):
    return {file.name: file.read_text(encoding="utf-8") for file in folder.iterdir()}


def test_the_committed_dashboards_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "deploy/grafana/build.py", tmp_path], check=True)
    assert contents(tmp_path) == contents(FOLDER), "run: python deploy/grafana/build.py"


def test_provisioning_finds_the_dashboards_and_their_data_source(tmp_path):
    grafana = Container("grafana", tmp_path, {})

    def provisioned(kind):
        (file,) = Path(grafana.local(f"/etc/grafana/provisioning/{kind}")).iterdir()
        return yaml.safe_load(file.read_text())

    (provider,), (source,) = provisioned("dashboards")["providers"], provisioned("datasources")["datasources"]
    assert contents(Path(grafana.local(provider["options"]["path"]))) == contents(FOLDER)
    assert Path(grafana.environment["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]).is_file()
    panels = [panel for name in ("sentiment", "pipeline") for panel in load(name)["panels"]]
    assert {panel["datasource"]["uid"] for panel in panels if "targets" in panel} == {source["uid"]}

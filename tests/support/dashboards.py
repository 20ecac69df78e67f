"""Asks Prometheus what Grafana would ask it for a dashboard."""

import json
import re
from dataclasses import dataclass

from support.servers import ROOT

FOLDER = ROOT / "deploy/grafana/dashboards"


def load(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Viewer:
    prometheus: object
    dashboard: dict
    start_s: int
    end_s: int
    step_s: int
    chosen: dict

    def choices(self):
        """What each variable offers."""
        return {
            variable["name"]: self._offered(variable) for variable in self.dashboard["templating"]["list"]
        }

    def panels(self):
        """Values by title, legend and time. Every query must draw something."""
        drawn = {}
        for panel in self.dashboard["panels"]:
            for target in panel.get("targets", ()):
                lines = self._draw(target)
                assert any(lines.values()), f"no data for {target['expr']}"
                drawn.setdefault(panel["title"], {}).update(lines)
        return drawn

    def annotations(self):
        listed = self.dashboard["annotations"]["list"]
        return {a["name"]: self._draw(a["target"] | {"legendFormat": a["titleFormat"]}) for a in listed}

    def _offered(self, variable):
        if variable["type"] == "custom":
            return variable["query"].split(",")
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", self._fill(variable["query"])).groups()
        return self.prometheus.get(
            f"label/{label}/values", start=self.start_s, end=self.end_s, **{"match[]": series}
        )

    def _draw(self, target):
        query = self._fill(target["expr"])
        if target.get("instant"):
            found = self.prometheus.get("query", query=query, time=self.end_s)
        else:
            found = self.prometheus.get(
                "query_range", query=query, start=self.start_s, end=self.end_s, step=self.step_s
            )
        lines = {}
        for series in found["result"]:
            legend = (
                target.get("legendFormat", "")
                .replace("{{", "{")
                .replace("}}", "}")
                .format(**series["metric"])
            )
            assert legend not in lines, f"two lines of {query} are named {legend!r}"
            samples = series.get("values") or [series["value"]]
            lines[legend] = {time_s: float(value) for time_s, value in samples if value != "NaN"}
        return lines

    def _fill(self, query):
        values = self.chosen | {
            "__interval": f"{self.step_s}s",
            "__rate_interval": f"{max(self.step_s, 60)}s",
            "__range": f"{self.end_s - self.start_s}s",
        }
        query = re.sub(r"\$(\w+)", lambda found: values[found[1]], query)
        return re.sub(
            r"\$\{(\w+):doublequote\}", lambda found: '"' + values[found[1]].replace('"', '\\"') + '"', query
        )

"""Writes the two dashboards into the folder given, or into dashboards/ beside this file."""

import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from pipeline import pipeline_dashboard
from sentiment import sentiment_dashboard

folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "dashboards"
for name, builder in {"sentiment": sentiment_dashboard(), "pipeline": pipeline_dashboard()}.items():
    dashboard = builder.build()
    for number, panel in enumerate(dashboard.panels, 1):
        panel.id_val = number
    for control in (*dashboard.links, *(dashboard.annotations.list_val or ())):
        control.placement = None  # The SDK's default hides it in a menu.
    text = JSONEncoder(sort_keys=True, indent=2).encode(dashboard)
    (folder / f"{name}.json").write_text(text + "\n", encoding="utf-8", newline="\n")

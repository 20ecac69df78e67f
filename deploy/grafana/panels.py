"""The parts that both dashboards are made of."""

from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models

PROMETHEUS = styles.DataSourceRef(type_val="prometheus", uid="prometheus")
PAGE = "http://localhost:8000/"

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, RED, ORANGE, GREY = "#0072b2", "#d55e00", "#e69f00", "#999999"


def board(name: str, title: str) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("moodwire").type(models.DashboardLinkType.DASHBOARDS)
    return (
        dashboard.Dashboard(f"moodwire: {title}")
        .uid(f"moodwire-{name}")
        .tags(["moodwire"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.tags(["moodwire"]).keep_time(True))
    )


def chart(title: str, about: str, queries: dict[str, str], unit: str = "short") -> timeseries.Panel:
    """`queries` is by legend."""
    targets = [
        prometheus.Dataquery().ref_id(letter).expr(query).legend_format(legend).range()
        for letter, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False)
    ]
    legend = common.VizLegendOptions().show_legend(True).display_mode(styles.LegendDisplayMode.LIST)
    return (
        timeseries.Panel()
        .title(title)
        .description(about)
        .datasource(PROMETHEUS)
        .targets(targets)
        .unit(unit)
        .axis_soft_min(0)
        .legend(legend.placement(styles.LegendPlacement.BOTTOM))
        .tooltip(
            common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI).sort(styles.SortOrder.DESCENDING)
        )
        .span(12)
        .height(8)
    )


def figure(title: str, about: str, query: str, unit: str = "short") -> stat.Panel:
    """The value at the end of the time range. An instant query, so that an old value never stands in."""
    return (
        stat.Panel()
        .title(title)
        .description(about)
        .datasource(PROMETHEUS)
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
        .unit(unit)
        .reduce_options(common.ReduceDataOptions().calcs(["last"]))
        .graph_mode(styles.BigValueGraphMode.NONE)
        .thresholds(colours("text"))
        .span(6)
        .height(4)
    )


def colours(base: str, *steps: tuple[float, str]) -> dashboard.ThresholdsConfig:
    """Each step is a value and the colour from there up."""
    thresholds = [models.Threshold(value, colour) for value, colour in ((None, base), *steps)]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(thresholds)


def series_style(colour: str, **custom: object) -> list[models.DynamicConfigValue]:
    return [
        models.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour}),
        *(models.DynamicConfigValue(f"custom.{name}", value) for name, value in custom.items()),
    ]

"""The sentiment dashboard, for live counts and a replayed past alike.

Every `serve` exports the same counts, so each query takes their max, never their sum.
"""

from grafana_foundation_sdk.builders import common, dashboard, prometheus, timeseries
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models
from panels import BLUE, GREY, ORANGE, PAGE, PROMETHEUS, RED, board, chart, colours, figure, series_style

JOB = 'job="$job"'
# Grafana's default escaping would spoil a name with an apostrophe.
TOPIC = JOB + ", topic=${topic:doublequote}"
ALL_TOPICS = f'{{{JOB}, window="$window"}}'
ONE_TOPIC = f'{{{TOPIC}, window="$window"}}'
ONE_LANGUAGE = f'{{{TOPIC}, window="$window", lang="$lang"}}'
BUSIEST = f"topk(10, max by (topic) (avg_over_time(moodwire_topic_volume{ALL_TOPICS}[$__range] @ end())))"

NET = "(positive - negative) / scored posts in the rolling window. A gap means that none was scored."
CLASS_COLOURS = {"negative": RED, "neutral": GREY, "positive": BLUE, "unscored": ORANGE}


def sentiment_dashboard() -> dashboard.Dashboard:
    page = dashboard.DashboardLink("Read the posts").type(models.DashboardLinkType.LINK)
    windows = dashboard.CustomVariable("window").label("Window").values("1m,5m,1h,24h")
    built = (
        board("sentiment", "sentiment")
        .link(page.url(PAGE + "?topic=${topic:percentencode}").icon("external link").target_blank(True))
        .with_variable(_choice("job", "Data", "moodwire_topic_volume").current(_option("moodwire")))
        .with_variable(_choice("topic", "Topic", f"moodwire_topic_volume{{{JOB}}}"))
        .with_variable(
            _choice("lang", "Language", f"moodwire_language_volume{{{TOPIC}}}").current(_option("en"))
        )
        .with_variable(windows.current(_option("5m")))
        .annotations([_shifts(), _model_changes()])
    )
    for title, panels in {
        "$topic": [*_figures(), *_mood("topic", ONE_TOPIC, "")],
        "Languages": [
            *_compared("language", "lang", ONE_TOPIC),
            *_mood("language", ONE_LANGUAGE, " in $lang"),
        ],
        "The ten busiest topics": _compared("topic", "topic", ALL_TOPICS, f" and {BUSIEST}"),
    }.items():
        built.with_row(dashboard.Row(title))
        for panel in panels:
            built.with_panel(panel)
    return built


def _option(value: str) -> models.VariableOption:
    return models.VariableOption(selected=True, text=value, value=value)


def _choice(label: str, title: str, series: str) -> dashboard.QueryVariable:
    """Asked again for each time range, so that moving to a replay's dates offers its job and topics."""
    return (
        dashboard.QueryVariable(label)
        .label(title)
        .datasource(PROMETHEUS)
        .query(f"label_values({series}, {label})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_CASE_INSENSITIVE_ASC)
    )


def _annotation(name: str, colour: str, query: str) -> dashboard.AnnotationQuery:
    target = prometheus.Dataquery().ref_id("Anno").expr(query)
    return dashboard.AnnotationQuery().name(name).datasource(PROMETHEUS).icon_color(colour).target(target)


def _shifts() -> dashboard.AnnotationQuery:
    # The range finds a shift shorter than a step; the plain series bridges a replay's sparse samples.
    is_open = f"moodwire_shift_open{{{TOPIC}}}"
    query = f"max by (kind) (max_over_time({is_open}[$__interval]) or {is_open}) > 0"
    return _annotation("Shifts", RED, query).title_format("{{kind}}")


def _model_changes() -> dashboard.AnnotationQuery:
    since = f"moodwire_model_since_timestamp_seconds{{{JOB}}}"
    query = f"1000 * max by (model) ({since} * on (instance) group_left (model) moodwire_model_info{{{JOB}}})"
    return _annotation("Model changes", GREY, query).title_format("Model {{model}}").use_value_for_time(True)


def _figures() -> list[dashboard.Panel]:
    net = figure("Net sentiment, last $window", NET, f"max(moodwire_topic_net_sentiment{ONE_TOPIC})", "none")
    low, high = (f"max(moodwire_topic_net_sentiment_{end}{ONE_TOPIC})" for end in ("low", "high"))
    shifts = f"sum(max by (kind) (moodwire_shift_open{{{TOPIC}}}))"
    return [
        net.decimals(2),
        figure(
            "Give or take", "Half the width of the 95% interval.", f"({high} - {low}) / 2", "none"
        ).decimals(2),
        figure("Posts, last $window", "Scored or not.", f"max(moodwire_topic_volume{ONE_TOPIC})"),
        figure("Open shifts", "Falls, rises and surges.", shifts).thresholds(colours("text", (1, RED))),
    ]


def _mood(level: str, labels: str, where: str) -> list[timeseries.Panel]:
    lines = {"net": "", "95% high": "_high", "95% low": "_low"}
    band = (
        _net_chart(
            f"Net sentiment{where}",
            {name: f"max(moodwire_{level}_net_sentiment{end}{labels})" for name, end in lines.items()},
        )
        .override_by_name("net", series_style(BLUE, lineWidth=2))
        .override_by_name("95% high", series_style(BLUE, lineWidth=0, fillBelowTo="95% low", fillOpacity=20))
        .override_by_name("95% low", series_style(BLUE, lineWidth=0))
    )
    classes = chart(
        f"Posts by class{where}",
        "In the rolling window. Posts in a language that the model does not know are unscored.",
        {"{{label}}": f"max by (label) (moodwire_{level}_class_posts{labels})"},
    )
    for name, colour in CLASS_COLOURS.items():
        classes.override_by_name(name, series_style(colour))
    stacked = common.StackingConfig().mode(styles.StackingMode.NORMAL).group("A")
    return [band, classes.stacking(stacked).fill_opacity(70)]


def _compared(level: str, label: str, labels: str, limit: str = "") -> list[timeseries.Panel]:
    net, volume = (
        {f"{{{{{label}}}}}": f"max by ({label}) (moodwire_{level}_{name}{labels}){limit}"}
        for name in ("net_sentiment", "volume")
    )
    return [
        _net_chart(f"Net sentiment by {level}", net),
        chart(f"Posts by {level}", "In the rolling window.", volume),
    ]


def _net_chart(title: str, queries: dict[str, str]) -> timeseries.Panel:
    return chart(title, NET, queries, "none").min(-1).max(1).decimals(2)

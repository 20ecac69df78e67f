"""The tables of Wang et al. (2015), as published and as measured."""

from pathlib import Path
from typing import Any

from .report import Report, spread
from .study import SHIPPED, Results
from .tuning import MOVED_MOST

_ROWS = {"LSTM-TLT, 2 units": "lstm-tlt-2"} | {
    name: name.lower() for name in ("NBoW", "RNN-FLT", "RNN-TLT", "LSTM-FLT", "LSTM-TLT")
}
_TABLE_1 = {
    "SVM": "81.6",
    "MNB": "82.7",
    "MaxEnt": "83.0",
    "MAX-TDNN": "78.8",
    "NBoW": "80.9",
    "DCNN": "87.4",
    "RAE": "77.6",
    "RNN-FLT": "80.2",
    "RNN-TLT": "86.4",
    "LSTM-FLT": "",
    "LSTM-TLT": "87.2",
    "LSTM-TLT, 2 units": "about 80",
}
_TABLE_2 = {
    "Speriosu et al. (2011): emoticons, hashtags": "84.7",
    "Saif et al. (2012): sentiment topics": "86.3",
    "Saif et al. (2012): semantic features": "84.1",
    "Lek and Poo (2013): aspects": "88.3",
    "LSTM-TLT": "87.2",
}
_TABLE_3 = {"SVM": "74.5", "RAE": "75.4", "RNN-FLT": "83.0", "LSTM-FLT": "84.0"}
_TABLE_4 = {"MNB": "32.98", "NBoW": "", "RNN-TLT": "52.00", "LSTM-TLT": "64.85", "LSTM-TLT, 2 units": ""}


def write_report(
    report: Report, results: Results, sts: dict[str, int], semeval: dict[str, int], figures: dict[str, Any]
) -> Path:
    """`sts` and `semeval` are the sizes of those corpora's parts."""

    def table(bench: str, published: dict[str, str], columns: dict[str, str]) -> None:
        sizes = sts if bench == "sts" else semeval
        rows: list[list[str]] = []
        for name, paper in (published | {SHIPPED: ""}).items():
            runs = results.get(f"{bench}-{_ROWS.get(name, name)}", [])
            rows.append([name, paper, *(spread(runs, test) for test in columns)])
        report.table(
            ["model", "paper", *(f"{title} ({sizes[test]:,})" for test, title in columns.items())], rows
        )

    report.text(
        "# Wang et al. (2015): paper against ours",
        f"{report.method} Figures are accuracy in percent, with each test's size in brackets. "
        "A row with only the paper's figure is quoted, not rerun.",
        "## Table 1: Sentiment140",
        f"Trained on {sts['training']:,} tweets (paper: 1,560,000). A long tweet has 25 words or more, signs "
        "included. The validation tweets are labelled by emoticon, and chose each model's epoch or setting; "
        "the shipped model may have trained on some of them.",
    )
    table("sts", _TABLE_1, {"test": "ours", "short": "short", "long": "long", "validation": "validation"})
    report.text("## Table 2: feature engineering")
    table("sts", _TABLE_2, {"test": "ours"})
    report.text(
        "## Table 3: SemEval 2013",
        f"Trained on {semeval['training']:,} tweets and stopped on {semeval['validation']:,} "
        "(paper: 4,099 and 735, with 1,742 to test). Most are positive, so the last column tests on as many "
        "of each class.",
    )
    table("semeval", _TABLE_3, {"test": "ours", "balanced": "balanced"})
    report.text(
        "## Table 4: negation",
        "`not` before the commonest opinion words of Hu and Liu. A seen phrase occurs in our training "
        f"tweets: {sts['seen'] / sts['negation']:.1%} do (paper: 37.6%). The four phrases are `good`, `bad`, "
        "`not good` and `not bad`.",
    )
    table(
        "sts",
        _TABLE_4,
        {"negation": "ours", "seen": "seen", "unseen": "unseen", "four phrases": "four phrases"},
    )
    _analyses(report, results, figures)
    return report.write()


def _analyses(report: Report, results: Results, figures: dict[str, Any]) -> None:
    report.text(
        "## 4.6: what tuning does to the word vectors",
        "Overlap is the percentage of opinion words that lie nearer to the other polarity's centre, of "
        f"{results['sts-lstm-tlt'][0]['opinion words']:,.0f} that have a vector (paper: 2,000).",
    )
    rows = [["LSTM-TLT, paper", "19.55", "11.4", "5"]]
    for name in ("LSTM-TLT", "RNN-TLT", "NBoW"):
        runs = results[f"sts-{_ROWS[name]}"]
        before, after = spread(runs[:1], "overlap before"), spread(runs, "overlap after")
        rows.append([name, before, after, spread(runs, "negations moved", scale=1)])
    report.table(
        ["model", "overlap before", "overlap after", f"negations in the {MOVED_MOST} most moved"], rows
    )
    captions = {
        "moved": "Figure 4: the common words that LSTM-TLT moved most. Seed 1; any negation is orange.",
        "polarities": "Figure 5: the commonest opinion words, by multidimensional scaling. Seed 1; solid "
        "points are positive.",
        "path": "Figure 6: the hidden output after each word. It starts at zero; the blue side is positive.",
        "gates": "Figure 7: each unit's gates at the last word of a phrase. 0 is shut and 1 is open.",
    }
    for name, caption in captions.items():
        if name == "path":
            report.text("## 4.7: negation in an LSTM of two units")
        report.figure(name, figures[name], caption)

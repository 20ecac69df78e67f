"""The plain way to score a file: read it with the usual library, and print VADER's verdict on each text."""

import csv
import json
import sys
from pathlib import Path

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer


def texts(path, file):
    """Of a file that reading.py's `write_formats` wrote."""
    match path.suffix, path.stem:
        case ".jsonl", name:
            return (json.loads(line)["body" if name == "reddit" else "text"] for line in file)
        case ".json", name:
            document = json.load(file)
            return (post["text"] for post in (document["messages"] if name == "telegram" else document))
        case ".csv", name:
            return (row[-1 if name == "sentiment140" else 0] for row in csv.reader(file))
        case ".parquet", _:
            import polars

            return polars.read_parquet(path)["text"]
        case ".xlsx", _:
            from python_calamine import CalamineWorkbook

            return (str(row[0]) for row in CalamineWorkbook.from_path(path).get_sheet_by_index(0).iter_rows())
        case ".xml", _:
            from xml.etree.ElementTree import iterparse

            return (element.text or "" for _, element in iterparse(file) if element.tag == "description")
    return file


if __name__ == "__main__":
    path, score = Path(sys.argv[1]), SentimentIntensityAnalyzer().polarity_scores
    with path.open(encoding="utf-8", newline="\n") as file:
        for text in texts(path, file):
            print(json.dumps(score(text)))

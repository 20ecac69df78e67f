"""Cutting a question's posts into slices, or gathering them, changes no answer."""

from threading import Event

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from moodwire.ingest.files import ReadOptions, frame_items
from moodwire.model import Classifier
from moodwire.monitor.pipeline import sliced
from moodwire.monitor.pipeline.match import Pipeline
from moodwire.monitor.read import archive, spool
from moodwire.monitor.services.explore import open_archive
from moodwire.monitor.topics.config import Topic
from support.streams import make_posts

POSTS = pl.DataFrame(make_posts(1000, start_s=1_600_000_000, end_s=1_600_086_400))
TOPICS = [Topic("all", "*"), Topic("zorvex", "zorvex")]


@pytest.fixture(scope="module")
def items():
    return pl.concat(frame_items(POSTS, ReadOptions()))


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(sliced, "usable_cores", lambda: 3)
    monkeypatch.setattr(sliced, "_LEAST_SLICE_ITEMS", 20)


@pytest.mark.parametrize("count", [0, 39, 41, 1000])
def test_slices_give_what_one_pipeline_does(items, count):
    classifier, some = Classifier(), items.head(count)
    whole, cut = Pipeline(classifier, TOPICS), sliced.SlicedPipeline(classifier, TOPICS)
    assert_frame_equal(cut.matches(some), whole.matches(some), check_exact=True)
    assert_frame_equal(cut.matching(some), whole.matching(some))


@pytest.mark.parametrize("word", ["zorvex", "nowhere"])
def test_a_search_through_an_archives_many_parts_finds_each_post_in_order(items, monkeypatch, tmp_path, word):
    monkeypatch.setattr(spool, "_LEAST_PART_ITEMS", 50)
    monkeypatch.setattr(archive, "_POSTS_MATCHED_TOGETHER", 70)
    about = archive.describe([], None, "UTC")
    reader = open_archive(items.iter_slices(50), TOPICS, Classifier(), about, tmp_path)
    found = pl.concat(reader.export(reader.question("all", word), Event()))
    assert found["id"].to_list() == POSTS.filter(pl.col("text").str.contains(f"(?i){word}"))["id"].to_list()
    assert (len(found) > 140) == (word == "zorvex")

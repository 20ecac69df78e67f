import csv
import io
import json
import signal
import subprocess
from functools import partial

import pytest

from support.commands import MOODWIRE
from support.streams import make_posts, write_lines


def test_every_item_gets_a_line_in_order(moodwire):
    lines = [
        '{"id": 1700000000000000001, "text": "I love this so much"}',
        '{"id": 1700000000000000001, "text": "I love this so much"}',
        '{"text":',
        '{"id": "e", "text": " "}',
        '{"id": "ka", "text": "ეს სერვისი საშინელია"}',
    ]
    out = moodwire.run("score", "-", "--format", "jsonl", stdin="\n".join(lines)).stdout
    first, again, broken, empty, unscored = map(json.loads, out.splitlines())
    assert first == again
    assert list(first) == ["id", "lang", "label", "score", "probabilities"]
    assert (first["id"], first["lang"], first["label"]) == ("1700000000000000001", "en", "positive")
    chances = first["probabilities"]
    assert first["score"] == pytest.approx(chances["positive"] - chances["negative"], abs=2e-4)
    assert (broken["dropped"], broken["label"], empty["dropped"], empty["id"]) == (
        "malformed",
        None,
        "empty",
        "e",
    )
    assert unscored == {"id": "ka", "lang": "ka", "label": None, "score": None, "probabilities": None}


def test_engagement_and_kept_fields_are_carried(moodwire, tmp_path):
    posts = [{"text": "I love it", "engagement": 7, "region": 'the "north"', "label": "=x"}, {"text": "Bad"}]
    (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, posts)))
    command = ["score", tmp_path / "posts.jsonl", "--keep-field", "region", "--keep-field", "label"]
    first, second = map(json.loads, moodwire.run(*command).stdout.splitlines())
    assert (first["engagement"], first["fields"]) == (7, {"region": 'the "north"', "label": "=x"})
    assert list(second) == ["id", "lang", "label", "score", "probabilities"]
    row, _ = csv.DictReader(io.StringIO(moodwire.run(*command, "--format", "csv").stdout))
    carried = [row[column] for column in ("label", "engagement", "region", "field_label")]
    assert carried == ["positive", "7", 'the "north"', "'=x"]


def test_a_target_gets_its_own_verdict(moodwire):
    command = ["score", "--text", "Zorvex is so much better than Plinvek", "--explain", "--target"]
    first, second = (json.loads(moodwire.run(*command, name).stdout) for name in ("zorvex", "plinvek"))
    assert (first["label"], second["label"]) == ("positive", "negative")
    assert sum(word["share"] for word in second["words"]) == pytest.approx(second["score"], abs=1e-3)


def test_explain_shares_out_the_score(moodwire):
    line = json.loads(moodwire.run("score", "--text", "the update is terrible", "--explain").stdout)
    assert min(line["words"], key=lambda word: word["share"])["word"] == "terrible"
    assert sum(word["share"] for word in line["words"]) == pytest.approx(line["score"], abs=1e-3)


def test_text_stays_text_in_a_table_and_in_a_csv(moodwire):
    text = "=1+1 \x1b[2J awful\nday"
    table = moodwire.run("score", "--text", text, "--explain", env={"MOODWIRE_FORMAT": "table"}).stdout
    assert table.startswith("negative  -0.")
    assert ("\x1b" in table, len(table.splitlines())) == (False, 2)
    (row,) = csv.DictReader(io.StringIO(moodwire.run("score", "--text", text, "--format", "csv").stdout))
    assert (row["text"], float(row["score"]) < 0) == ("'" + text, True)


def test_a_closed_pipe_is_quiet(tmp_path):
    file = write_lines(tmp_path / "posts.jsonl", make_posts(30_000, start_s=10**9, end_s=10**9))
    with subprocess.Popen(
        [*MOODWIRE, "score", file], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().startswith(b'{"id":"0-0"')
        process.stdout.close()
        assert process.stderr.read() == b""


def test_ctrl_c_is_quiet():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # A test run in the background ignores the signal, and would pass that on.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*MOODWIRE, "score", "-"], preexec_fn=heed, **pipes) as process:
        process.stdin.write(b'{"text": "I love it"}\n')
        process.stdin.flush()
        assert b"positive" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


def test_topics_shows_what_a_query_matches(moodwire):
    posts = "I love Zorvex\nI hate zorvex\nI love tea\n"
    *shown, total = moodwire.run("topics", "zorvex", "-", "--limit", 1, stdin=posts).stdout.splitlines()
    assert [line.split(maxsplit=3)[3] for line in shown] == ["I love Zorvex"]
    assert total == "2 of 3 posts match: 1 negative, 0 neutral, 1 positive, 0 unscored"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score"], "--text"),
        (["score", "missing.csv"], "missing.csv"),
        (["score", "--text", "hi", "--model", "nowhere"], "nowhere"),
        (["topics", "a OR", "-"], "a OR▶"),
        (["replay", "-", "--out", "out", "--every", "often"], "15m"),
        (["replay", ".", "--out", "out"], "another --out"),
        (["replay", "-", "--out", "out", "--topics", "missing.toml"], "missing.toml"),
        (["serve", "--redis", "localhost:6379"], "redis://HOST:PORT"),
        (["serve", "--redis", "redis://127.0.0.1:1?tls=yes"], "redis://HOST:PORT"),
        (["ingest", "-", "--kafka", "kafka://127.0.0.1:1"], "HOST:PORT"),
    ],
)
def test_a_users_error_is_one_line_that_names_the_fix(moodwire, arguments, message):
    (line,) = moodwire.run(*arguments, exit_code=1).stderr.splitlines()
    assert message in line

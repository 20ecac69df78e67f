import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moodwire.ingest.files import documents, streams
from support.reading import read_items, read_until_error, texts, utc_times


def chat(chat_id, count):
    messages = [
        {
            "id": n,
            "type": "message",
            "date": "2024-03-14T23:30:00",
            "text": [f"т{n}", {"type": "bold", "text": "!"}],
        }
        for n in range(count)
    ]
    return {"name": "a", "type": "private_group", "id": chat_id, "messages": messages}


ACCOUNT = {
    "about": "x",
    "contacts": {"list": [{"first_name": "A"}]},
    "chats": {"list": [chat(1, 30), chat(2, 1)]},
}


@pytest.mark.parametrize("indent", [None, 1])
def test_a_document_too_large_to_hold_gives_the_same_items(indent, tmp_path, monkeypatch):
    (tmp_path / "result.json").write_text(json.dumps(ACCOUNT, indent=indent))
    whole = read_items(tmp_path, timezone="Asia/Almaty")
    assert (whole["id"].n_unique(), len(whole), set(utc_times(whole))) == (31, 31, {"2024-03-14 18:30:00"})
    monkeypatch.setattr(streams, "CHUNK_BYTES", 64)
    monkeypatch.setattr(documents, "MAX_VALUE_CHARS", 400)
    assert read_items(tmp_path, timezone="Asia/Almaty").equals(whole)


TWEETS = [
    {"entities": {"hashtags": [{"text": "tag"}] * 3}, "id_str": str(n), "text": f"т{n}!", "n": 1.25}
    for n in range(30)
]


@settings(
    derandomize=True, deadline=None, max_examples=80, suppress_health_check=list(HealthCheck), database=None
)
@given(
    document=st.sampled_from([chat(1, 30), TWEETS]),
    indent=st.sampled_from([None, 2]),
    share=st.floats(0.05, 0.999),
)
def test_a_cut_off_document_keeps_exactly_the_posts_before_the_cut(document, indent, share, tmp_path):
    written = json.dumps(document, indent=indent, ensure_ascii=False).encode()
    cut = written[: int(len(written) * share)]
    (tmp_path / "cut").write_bytes(cut)
    items, error = read_until_error(tmp_path / "cut")
    assert "cut off" in error
    assert items["text"].to_list() == [f"т{n}!" for n in range(len(items))]
    assert cut.count("т".encode()) - len(items) in (0, 1)


def test_telegrams_invalid_json_is_read(tmp_path):
    message = '{"id": 1, "type": "message",\n"document_id": stickers/a.webp,\n"text": "a\\x0Cb \\\\x41"}'
    (tmp_path / "chat").write_text(f'{{\n"id": 1, "type": "a", "messages": [\n{message}\n]}}')
    assert texts(read_items(tmp_path / "chat")) == ["a\fb \\x41"]


@pytest.mark.parametrize(
    "content",
    [
        '[{"text": "a"}, {"text": "b"}]',
        '[\n{"text": "a"},\n{"text": "b"}\n]\n',
        '["a", "b"]',
        '// saved today\r\n```json\n[{"text": "a"}, {"text": "b"}]\n```\n',
        '{\n "text": "a"\n}\n{\n "text": "b"\n}\n',
        '[{"text": "a"}]\n[{"text": "b"}]\n',
        '{"count": 2, "posts": [{"text": "a"}, {"text": "b"}]}',
        '\ufeff{"text": "a"}\r\n\r\n{"text": "b"}',
        '{"text": "a", "likes": NaN}\n{"text": "b"}\n',
        'rest of a line"}\n{"text": "a"}\n{"text":\n{"text": "b"}\n',
        'Grailbird.data.tweets_2015_08 = \n[{"id_str": "1", "text": "a"}, {"id_str": "2", "text": "b"}]',
    ],
)
def test_every_shape_of_json_is_told_from_its_content(content, tmp_path):
    (tmp_path / "posts.txt").write_text(content)
    assert texts(read_items(tmp_path / "posts.txt")) == ["a", "b"]


def test_a_broken_line_is_counted_with_its_number(tmp_path):
    (tmp_path / "posts").write_bytes(
        b'{"text": "a"}\n\n{"text": "\xff"}\n{"text": "' + b"x" * 18_000_000 + b'"}\n{"text": "b"}\n'
    )
    items = read_items(tmp_path / "posts")
    assert items["dropped"].to_list() == [None, "malformed", "too_large", None]
    assert "posts, line 3: " in items["detail"][1]


@pytest.mark.parametrize(
    "content", ["[" * 100_000, '{\n"data": ' * 50_000, '[{"text": "' + "x" * 20_000_000 + '"}]'], ids="abc"
)
def test_a_document_past_the_limits_is_refused(content, tmp_path):
    (tmp_path / "posts").write_text(content)
    assert "JSON" in read_until_error(tmp_path / "posts")[1]

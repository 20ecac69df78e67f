import csv
import io
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moodwire.ingest.files import ReadOptions, read_table, streams
from moodwire.ingest.items import SourceError
from support.reading import read_items, read_until_error, texts, unplaced, utc_times

CLEAN = (
    'id,created_at,text\n1,2024-03-14 18:30:00,"Good, ""really""\nyes"\n2,2024-03-04 09:05:00,Қате; тағы\n'
)


def delimited(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


ROWS = list(csv.reader(io.StringIO(CLEAN)))
AS_SAVED = {
    "semicolons": delimited(ROWS, ";"),
    "tabs": delimited(ROWS, "\t"),
    "pipes": delimited(ROWS, "|"),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n2,", "\n,,\n\n2,") + ",,\n",
    "title": "Comments,,\nExported on Monday\n\n" + CLEAN,
    "excel's hint": "sep=;\n" + delimited(ROWS, ";"),
    "spaces": CLEAN.replace("id,created_at,", "id, created_at, ").replace(":00,", ":00, "),
    "header case": CLEAN.replace("id,created_at,text", "ID, Created At ,TEXT"),
    "russian header": CLEAN.replace("id,created_at,text", "ID,Дата,Текст"),
    "repeated header": CLEAN.replace("\n2,", "\nid,created_at,text\n2,"),
    "month first": CLEAN.replace("2024-03-14 18:30:00", "3/14/2024 6:30 PM").replace(
        "2024-03-04", "3/4/2024"
    ),
    "day first": CLEAN.replace("2024-03-14", "14/03/2024").replace("2024-03-04", "04/03/2024"),
    "date and time apart": CLEAN.replace("created_at", "date,time").replace("4 ", "4,"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_as_people_save_it_reads_as_a_clean_one(form, saved):
    clean = read_items(saved(CLEAN))
    assert texts(clean) == ['Good, "really"\nyes', "Қате; тағы"]
    assert utc_times(clean) == ["2024-03-14 18:30:00", "2024-03-04 09:05:00"]
    assert unplaced(read_items(saved(AS_SAVED[form]))).equals(unplaced(clean))


@pytest.mark.parametrize("write", ["write_parquet", "write_excel", "write_json", "write_ndjson"])
def test_typed_tables_read_as_the_csv(write, saved):
    content = io.BytesIO()
    getattr(pl.read_csv(CLEAN.encode(), try_parse_dates=True), write)(content)
    assert unplaced(read_items(saved(content.getvalue()))).equals(unplaced(read_items(saved(CLEAN))))
    assert read_table(str(saved(content.getvalue())), ReadOptions())["id"].to_list() == ["1", "2"]


def test_every_sheet_with_a_text_column_is_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"default_date_format": "d/m/yy"}) as book:
        book.add_worksheet().write_row(0, 0, ["Month", "Total"])
        book.add_worksheet()
        for text in ("one", "two"):
            sheet = book.add_worksheet()
            sheet.write(0, 1, "A title")
            sheet.write_row(2, 1, ["Date", "Review"])
            sheet.write_row(3, 1, [datetime.fromisoformat("2024-04-03"), text])
    items = read_items(tmp_path / "book.xlsx")
    assert (texts(items), utc_times(items)) == (["one", "two"], ["2024-04-03 00:00:00"] * 2)


@pytest.mark.parametrize(
    "content", ["when,words\n2024-03-14,hi\n", '{"when": "2024-03-14", "words": "hi"}\n']
)
def test_unusual_names_are_listed_with_the_options_that_choose_them(content, saved):
    _, error = read_until_error(saved(content))
    assert all(part in error for part in ("when, words", "--text-field", "--time-field", "--id-field"))
    items = read_items(saved(content), text_field="Words", time_field="when")
    assert (texts(items), utc_times(items)) == (["hi"], ["2024-03-14 00:00:00"])
    assert "--time-field 'day'" in read_until_error(saved(content), text_field="words", time_field="day")[1]


def test_a_count_of_comments_is_not_taken_for_their_text(saved):
    assert "--text-field" in read_until_error(saved("headline,comments\na,3\nb,12\n"))[1]


def test_nested_keys_and_columns_with_no_header_can_be_named(saved):
    assert texts(read_items(saved('{"a": {"b": "hi"}}\n'), text_field="a.b")) == ["hi"]
    assert texts(read_items(saved("4,one\n0,two\n"), text_field="2")) == ["one", "two"]
    assert texts(read_items(saved("4,one\n0,two\n"), text_field="none")) == ["4,one", "0,two"]


def test_an_ambiguous_date_asks_for_the_order(saved):
    path = saved("date,text\n03/04/2024,a\n")
    items, error = read_until_error(path)
    assert items.is_empty()
    assert "'03/04/2024' is ambiguous: say --date-order" in error
    assert utc_times(read_items(path, date_order="dmy", timezone="Asia/Tokyo")) == ["2024-04-02 15:00:00"]
    assert "--date-order" in read_until_error(saved("date,text\n13/04/2024,a\n04/13/2024,b\n"))[1]


@pytest.mark.parametrize("settled_first", [True, False])
def test_one_date_anywhere_in_the_file_settles_the_order(settled_first, saved, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 20_000)
    rows = ["13/04/2024,a\n", "03/04/2024,a\n" * 9_000]
    items = read_items(saved("date,text\n" + "".join(rows if settled_first else rows[::-1])))
    assert set(utc_times(items)) == {"2024-04-03 00:00:00", "2024-04-13 00:00:00"}


def test_an_unreadable_date_is_a_drop_that_says_where(saved):
    items = read_items(saved("date,text\n2024-03-14,a\nsoon,b\n,c\n"))
    assert items["dropped"].to_list() == [None, "malformed", None]
    assert items["detail"][1].endswith("posts, row 3: cannot read the time 'soon'")


def test_a_column_with_no_readable_date_is_an_error_with_a_way_out(saved):
    path = saved("time,text\n2 weeks ago,a\n")
    assert "--time-field" in read_until_error(path)[1]
    assert texts(read_items(path, time_field="none")) == ["a"]


def test_text_that_is_not_utf8_asks_for_its_encoding(saved):
    path = saved("text\nпривет\n".encode("cp1251"))
    assert "--encoding" in read_until_error(path)[1]
    assert texts(read_items(path, encoding="cp1251")) == ["привет"]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_sentiment140_needs_no_header_and_its_repeated_ids_are_distinct_posts(encoding, saved):
    row = '"0","3","Mon May 11 03:17:40 PDT 2009","NO_QUERY","ann","{}"\n'
    items = read_items(saved((row.format("café &amp; tea") + row.format("other")).encode(encoding)))
    assert (texts(items), utc_times(items)[0]) == (["café & tea", "other"], "2009-05-11 10:17:40")
    assert items.n_unique(["source", "id"]) == 2


def test_a_broken_row_spoils_no_other(saved):
    items = read_items(saved('id,text\n1,"Best" shop\n2,a,b\n3,"never closed\n4,fine\n5,"also, fine"\n'))
    assert items["dropped"].to_list() == [None, "malformed", None, None, None]
    assert texts(items) == ['"Best" shop', '"never closed', "fine", "also, fine"]


def test_a_table_cut_inside_a_cell_says_so(saved):
    items, error = read_until_error(saved('id,text\n1,whole\n2,"half of'))
    assert texts(items) == ["whole"]
    assert "cut off" in error


@pytest.mark.parametrize(
    "lines",
    [
        ["good, really", "bad, sadly"],
        ['"Great" they said', "[12:00] hi"],
        ["[sigh] again"],
        ["{sigh} no", "a;b"],
        ["#so bad", "why", "no, comment"],
    ],
)
def test_plain_lines_are_posts_whatever_their_punctuation(lines, saved):
    assert texts(read_items(saved("\n\n".join(lines)))) == lines


def test_reposts_are_marked_and_can_be_left_out(saved):
    path = saved("text,is_retweet\na,TRUE\nRT @ann: b,\nc,0\n")
    assert read_items(path)["repost"].to_list() == [True, True, False]
    assert read_items(path, reposts=False)["dropped"].to_list() == ["repost", "repost", None]


def test_read_table_keeps_every_column_as_written_and_refuses_a_broken_row(saved):
    table = read_table(str(saved("Labels\n\nphrase;label;row\na<br>b;007;\n", "labels.csv")), ReadOptions())
    assert table.to_dicts() == [{"phrase": "a<br>b", "label": "007", "row": None}]
    with pytest.raises(SourceError, match="row 3 has 3 cells"):
        read_table(str(saved("text,label\na,1\nb,c,2\nd,3\n")), ReadOptions())


@settings(
    derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck), database=None
)
@given(
    cells=st.lists(
        st.text('aя😡 ,;\t"\n|', min_size=1, max_size=12).filter(str.strip), min_size=1, max_size=12
    ),
    delimiter=st.sampled_from(",;\t"),
    chunk_bytes=st.integers(30, 90),
)
def test_any_cells_come_back_wherever_the_reads_fall(cells, delimiter, chunk_bytes, saved, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", chunk_bytes)
    assert texts(read_items(saved(delimited([("id", "text"), *enumerate(cells)], delimiter)))) == cells


@pytest.mark.parametrize(
    "lines",
    [
        [
            "Love it",
            "Slow app",
            "No answer to my email, message, or call",
            "Thanks, team, great job",
            "worst",
        ],
        ["Love it", "The message, content and text were awful", "Comment, please", "bad, really", "worst"],
    ],
)
def test_a_sentence_that_holds_a_columns_name_is_no_header(saved, lines):
    assert texts(read_items(saved("\n".join(lines)))) == lines


def test_a_review_is_taken_before_the_reply_to_it(saved):
    items = read_items(saved("Дата отзыва,Комментарий,Отзыв клиента\n2024-03-14,Спасибо за отзыв,Ужасно\n"))
    assert (texts(items), utc_times(items)) == (["Ужасно"], ["2024-03-14 00:00:00"])


def test_a_surveys_text_column_is_asked_for(saved):
    survey = saved("Start Date,What did you think?,Comments\n2024-03-14,Awful,\n")
    assert "What did you think?, Comments; name one with --text-field" in read_until_error(survey)[1]
    assert texts(read_items(survey, text_field="What did you think?")) == ["Awful"]

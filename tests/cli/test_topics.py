from support.monitors import Monitor
from support.streams import write_lines


def test_a_query_is_tried_on_a_file_and_names_its_target(moodwire, tmp_path):
    posts = write_lines(tmp_path / "posts.jsonl", [{"text": "#ZorvexDown, so slow"}, {"text": "a slow bus"}])
    tried = moodwire.run("topics", "zorvex AND slow", posts)
    assert "attitude to: zorvex\n" in tried.stderr
    assert "#ZorvexDown" in tried.stdout
    assert "1 of 2 posts match" in tried.stdout


def test_a_stores_topics_are_listed(moodwire, redis_server, shipped_classifier):
    Monitor(redis_server.url, shipped_classifier, ["all=*", "late=bus AND late"])
    listed = moodwire.run("topics", "--redis", redis_server.url).stdout
    assert listed == "all   file  *\nlate  file  bus AND late\n"

"""A post stays text in each receiver's own format, and a receiver's URL stays secret."""

import email
import email.policy
import html
import re
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller

from moodwire.errors import MoodwireError
from moodwire.monitor.services.notifier.receivers import Message, Receiver, inert
from support.receivers import Webhook
from support.servers import free_port

HOSTILE = (
    "@everyone <!channel> <@U1> *bold* _it_ ~no~ `x` <b>hi</b> &lt;i&gt; [bank](https://evil.example/a) "
    "<https://evil.example|bank> evil.example 10.0.0.1 /start :wave:\n# Head \u202eesrever"
)
LINK = "https://mood.example/?topic=a%20b&range=2027-01-04T10:00:00Z_2027-01-04T11:00:00Z"
MESSAGE = Message("zorvex: a fall began", f"From +0.20 to -0.40\n{LINK}\n“{inert(HOSTILE)}”")


@pytest.fixture(autouse=True)
def nothing_leaves_this_machine(monkeypatch):
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def stand_in(monkeypatch, receiver, attribute, address):
    """Apprise has the service's address in an attribute of its plugin."""
    monkeypatch.setattr(type(receiver._apprise[0]), attribute, address)


def assert_is_text(quoted):
    assert "everyone" in quoted
    assert not re.search(r"[@<>*_~`\[\]#&\n\u202e]|evil\.example|10\.0\.0|/start|:wave:", quoted), quoted


def test_an_ordinary_post_reads_as_it_was_written():
    text = "Down since 10:30. Paid 4.99, (again!) Қызмет нашар :( 👩‍💻"
    assert inert(text) == text
    assert inert("word " * 100, 12) == "word word w…"


def test_slack(monkeypatch):
    with Webhook() as slack:
        receiver = Receiver("slack://T00000000/B00000000/XXXXXXXXXXXXXXXXXXXXXXXX")
        stand_in(monkeypatch, receiver, "webhook_url", slack.address)
        assert receiver.send(MESSAGE)
    [sent] = slack.messages[0]["attachments"]
    figures, link, quoted = sent["text"].split("\n")
    assert (sent["title"], figures, html.unescape(link)) == (MESSAGE.title, "From +0.20 to -0.40", LINK)
    assert_is_text(quoted)


def test_telegram(monkeypatch):
    with Webhook(b'{"ok": true}') as telegram:
        receiver = Receiver("tgram://123456789:abcdefg_hijklmnop/100")
        stand_in(monkeypatch, receiver, "notify_url", f"{telegram.address}/bot")
        assert receiver.send(MESSAGE)
    [sent] = telegram.messages
    title, figures, link, quoted = sent["text"].splitlines()
    assert (sent["parse_mode"], title) == ("HTML", f"<b>{MESSAGE.title}</b>")
    assert (figures, html.unescape(link)) == ("From +0.20 to -0.40", LINK)
    assert_is_text(quoted)


def test_mail():
    letters = []

    async def keep(server, session, envelope):
        letters.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    smtp = Controller(
        SimpleNamespace(handle_DATA=keep), "127.0.0.1", free_port(), server_hostname="localhost"
    )
    smtp.start()
    try:
        url = f"mailto://127.0.0.1:{smtp.port}?from=mood@example.org&to=analyst@example.org"
        assert Receiver(url).send(Message(inert("a\r\nBcc: b"), MESSAGE.body))
    finally:
        smtp.stop()
    [letter] = letters
    assert (letter["Subject"], letter["Bcc"]) == ("a Bcc: b", None)
    assert letter.get_content_type() == "text/plain"
    figures, link, quoted = letter.get_content().splitlines()
    assert (figures, link) == ("From +0.20 to -0.40", LINK)
    assert_is_text(quoted)


def test_a_url_is_never_shown(moodwire, tmp_path):
    with Webhook() as up, Webhook() as down:
        down.is_down = True
        (tmp_path / "urls").write_text(f"{up.url}\r\n\r\n{down.url}\r\n")
        tried = moodwire.run("test-notify", env={"MOODWIRE_NOTIFY_FILE": str(tmp_path / "urls")}, exit_code=1)
    assert up.titles == ["A test from moodwire"]
    assert sorted(line.split()[-1] for line in tried.stdout.splitlines()) == ["failed", "sent"]
    assert "s3cret" not in tried.stdout + tried.stderr
    for url in ("slack://s3cret", "s3cret", "$UNSET_VARIABLE"):
        with pytest.raises(MoodwireError) as refusal:
            Receiver(url)
        assert "s3cret" not in str(refusal.value)

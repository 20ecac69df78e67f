from support.receivers import Webhook
from support.servers import wait_until


def test_the_demo_tells_of_its_outage_once_even_across_a_restart(moodwire):
    with Webhook() as chat, Webhook() as added:
        demo = [
            "demo",
            "--no-open",
            "--port",
            0,
            "--public-url",
            "https://mood.example",
            "--notify",
            chat.url,
        ]
        first = moodwire.start(*demo)
        wait_until(lambda: chat.messages)
        assert first.stop() == 0
        # Receivers are served in the order given, so once the new one is told the first has had its turn.
        again = moodwire.start(*demo, "--notify", added.url)
        wait_until(lambda: added.messages)
        assert again.stop() == 0
    assert chat.titles == ["zorvex: a fall and surge began"]
    assert "https://mood.example/?topic=zorvex&" in chat.messages[0]["message"]
    assert "s3cret" not in first.log + again.log

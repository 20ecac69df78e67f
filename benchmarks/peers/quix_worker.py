"""Quix Streams, fastText's lid.176 and VADER, with a batching sink into Redis."""

import fasttext
import msgspec
from common import arguments, store, words_of
from quixstreams import Application
from quixstreams.sinks import BatchingSink
from redis import Redis
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

VADER = SentimentIntensityAnalyzer()


def vader_label(text):
    compound = VADER.polarity_scores(text)["compound"]
    return "positive" if compound >= 0.05 else "negative" if compound <= -0.05 else "neutral"


class Counts(BatchingSink):
    def __init__(self, options):
        super().__init__()
        self._redis, self._topics = Redis.from_url(options.redis), set(options.topic)

    def write(self, batch):
        store(self._redis, (item.value for item in batch), self._topics)


def main():
    options = arguments()
    lid = fasttext.load_model(options.lid)

    def judge(post):
        words = words_of(post["text"].lower())
        return words, post["created_at"], lid.predict(" ".join(words))[0][0], vader_label(post["text"])

    app = Application(
        options.kafka,
        consumer_group=options.group,
        auto_offset_reset="earliest",
        commit_interval=0.5,
        loglevel=None,
    )
    records = app.dataframe(app.topic(options.kafka_topic, value_deserializer="bytes"))
    records.apply(msgspec.json.Decoder().decode_lines, expand=True).apply(judge).sink(Counts(options))
    app.run()


if __name__ == "__main__":
    main()

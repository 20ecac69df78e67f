"""confluent-kafka, fastText's lid.176, a fastText sentiment model and Redis, all in batches."""

import fasttext
import msgspec
from common import arguments, store, words_of
from confluent_kafka import Consumer
from redis import Redis

BATCH_POSTS = 10_000


class Post(msgspec.Struct, gc=False):
    text: str
    created_at: str


def labels(model, lines):
    return [best[0] for best in model.predict(lines)[0]]


def main():
    options = arguments()
    lid, sentiment = fasttext.load_model(options.lid), fasttext.load_model(options.sentiment)
    redis, topics, decoder = Redis.from_url(options.redis), set(options.topic), msgspec.json.Decoder(Post)
    settings = {"auto.offset.reset": "earliest", "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": options.kafka, "group.id": options.group, **settings})
    consumer.subscribe([options.kafka_topic])
    records = 20
    while True:
        if not (messages := consumer.consume(records, 0.05)):
            continue
        posts = decoder.decode_lines(b"\n".join([message.value() for message in messages]))
        records = BATCH_POSTS * len(messages) // len(posts)
        words = [words_of(post.text.lower()) for post in posts]
        lines = [" ".join(each) for each in words]
        times = [post.created_at for post in posts]
        store(redis, zip(words, times, labels(lid, lines), labels(sentiment, lines), strict=True), topics)
        consumer.commit()


if __name__ == "__main__":
    main()

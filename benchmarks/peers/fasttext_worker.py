"""confluent-kafka, fastText's lid.176, a fastText sentiment model and Redis, all in batches."""

import ahocorasick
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
    names, records = ahocorasick.Automaton(), 20
    for topic in topics:
        names.add_word(topic, topic)
    names.make_automaton()
    while True:
        if not (messages := consumer.consume(records, 0.05)):
            continue
        posts = decoder.decode_lines(b"\n".join([message.value() for message in messages]))
        records = BATCH_POSTS * len(messages) // len(posts)
        read = len(posts)
        if options.only_matches:
            posts = [post for post in posts if next(names.iter(post.text.lower()), None)]
        words = [words_of(post.text.lower()) for post in posts]
        lines = [" ".join(each) for each in words]
        times = [post.created_at for post in posts]
        store(
            redis, zip(words, times, labels(lid, lines), labels(sentiment, lines), strict=True), topics, read
        )
        consumer.commit()


if __name__ == "__main__":
    main()

"""A topic's sampled posts over a span of time."""

from ..counts.reader import StoreReader
from ..pipeline.buckets import SAMPLING, starts_s
from ..pipeline.tally import Example
from .stories import Span


def sampled_posts(reader: StoreReader, key: str, span: Span, *, now_s: float) -> dict[str, Example]:
    """By reference, in order of hash: the first few are a uniform sample of the whole span."""
    start_s, end_s = span[0], min(span[1], now_s + 60)
    buckets = [
        (width_s, bucket_s)
        for width_s, sampling in SAMPLING.items()
        for bucket_s in starts_s(max(start_s, now_s - sampling.retention_s), end_s, width_s)
    ]
    by_hash = {reference.partition(":")[2]: reference for reference in reader.sampled(key, buckets)}
    posts = reader.examples([by_hash[hash_] for hash_ in sorted(by_hash)])
    return {reference: post for reference, post in posts.items() if start_s <= post.time_ms / 1000 < end_s}

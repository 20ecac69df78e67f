"""A topic's net sentiment, corrected by a person's labels for randomly drawn posts."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .posts import post_shapes
from .questions import Answer
from .sentiment import Z_95, mood_of
from .shapes import Estimate, TopicCheck

# With fewer, the interval is too wide to tell anything and its normal approximation is poor.
LABELS_NEEDED = 20
# Room for posts that were skipped, or that arrived after the check.
_LEAST_LABELLED_SHARE = 0.8
_SIGNS = {"negative": -1, "neutral": 0, "positive": 1}

Floats = NDArray[np.float64]


def check(found: Answer, labels: pl.DataFrame, limit: int) -> TopicCheck:
    """Posts are drawn in the order of their hashes, which is random and the same at every visit."""
    model = mood_of(found.cells.select("posts", "repost", label="model_label"), scale=found.scale)
    signs = labels.select("hash", sign=pl.col("label").replace_strict(_SIGNS, return_dtype=pl.Float64))
    posts = found.posts.drop_nulls("score").join(signs, "hash", "left").sort("hash")
    labelled = posts.head(drawn(posts["sign"].is_not_null().to_numpy())).drop_nulls("sign")
    corrected = None
    if len(labelled) >= LABELS_NEEDED:
        all_scores, scores = (each["score"].cast(pl.Float64).to_numpy() for each in (posts, labelled))
        corrected = estimate(labelled["sign"].to_numpy(), scores, float(all_scores.mean()), len(posts))
    waiting = post_shapes(posts.filter(pl.col("sign").is_null()).head(limit))
    blind = [replace(post, label=None, score=None, model_label=None, corrected=False) for post in waiting]
    return TopicCheck(found.total, len(labelled), LABELS_NEEDED, model, corrected, blind)


def drawn(is_labelled: NDArray[np.bool_]) -> int:
    """How many posts, in the order of the draw, the labels are a sample of.

    Labels that were drawn for a narrower range or query are no random sample of this one. They lie scattered
    through its order, so only the opening stretch in which nearly every post is labelled is used.
    """
    places = np.flatnonzero(is_labelled)
    dense = places[np.arange(1, len(places) + 1) >= _LEAST_LABELLED_SHARE * (places + 1)]
    return int(dense[-1]) + 1 if len(dense) else 0


def estimate(signs: Floats, scores: Floats, mean_score: float, posts: int) -> Estimate:
    """PPI++ (Angelopoulos, Duchi and Zrnic 2023): the labels' mean, corrected by regression on the score.

    `signs` are a person's labels as -1, 0 and 1, and `scores` the model's for the same posts. `mean_score` is
    over all the `posts`.
    """
    count = len(signs)
    spread = scores.var()
    slope = np.cov(signs, scores, bias=True)[0, 1] / spread if spread > 0 else 0
    net = float(np.clip(signs.mean() + slope * (mean_score - scores.mean()), -1, 1))
    # As in the model's own interval, one more label on each side keeps it honest when all agree.
    unexplained = (count * (signs - slope * scores).var() + 2) / (count - 2)
    variance = unexplained / count + slope**2 * spread / posts
    margin = float(Z_95 * np.sqrt(variance))
    return Estimate(round(net, 4), round(max(net - margin, -1), 4), round(min(net + margin, 1), 4))

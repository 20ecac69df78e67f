"""Chooses the pieces: a pretrained tokenizer's, in lower case, with common words and emoji added whole."""

import json
import unicodedata
from collections.abc import Mapping
from typing import Any

import emoji
import numpy as np
import polars as pl
import transformers
from sentencepiece import sentencepiece_model_pb2

from ..model.normalisation import LINK_WORD, MENTION_WORD, normalise
from ..model.pieces import Vocabulary
from ..model.words import SHORT_CODE, UNSPACED
from .encoder import pretrained
from .kazakh import SPELLINGS, respell

WORD_START = "▁"
EMOJI_SIGN = r"[\p{Extended_Pictographic}\p{Regional_Indicator}--[©®™]]"
EMOTICON = r"[:;=]'?(?:[()\[\]/\\|*]+|[dpo3])|</?3|\(\(|\)\)|xd"

# In other scripts a letter is enough to tell the language, and no sentiment is learned.
_SHARED_SCRIPTS = (
    r"^.$|^[\p{Latin}\p{Cyrillic}\p{Arabic}\p{Devanagari}\p{Hangul}\p{Common}]+$" + f"|^{UNSPACED}+$"
)
_ONE_WORD = r"^▁?(?:.|[\w--\d]+)$"
_EMOTICONS = [
    *(eyes + mouth for eyes in (":", ";", "=", ":'") for mouth in [*"()[]/\\|*dpo3", "((", "))"]),
    *("<3", "</3", "((", "))", "xd"),
]
_RESPELLED_KAZAKH_WORDS = 4000
# Enough to beat the pieces that the word was cut into, and little enough to leave longer words alone.
_WHOLE_WORD_BONUS = 1.0
_SYMBOL_SCORE = -20.0


def choose_pieces(tokenizer: str, counts: pl.DataFrame, whole_words: Mapping[str, int]) -> pl.DataFrame:
    """A row a piece, in id order: `piece`, `score`, `is_name`, a `spelling` that encoders know, and a `row`.

    Pieces with one `row` share a vector: all names, so that none can set a score; an emoji and its codes.
    """
    special = pl.DataFrame({"piece": ["<unk>", "\n"], "score": [0.0, 0.0], "spelling": ["", ""]})
    # With every symbol a piece, an unknown piece means an unknown script.
    symbols = _characters(r"[\p{S}\p{P}\p{N}--[▁]]").to_frame("piece")
    symbols = symbols.with_columns(score=_SYMBOL_SCORE, spelling="piece")
    letters = _characters(UNSPACED).to_frame("piece").with_columns(score=_SYMBOL_SCORE, spelling=pl.lit(""))
    pieces = pl.concat([special, _pretrained_pieces(tokenizer), symbols, letters])
    pieces = pieces.unique("piece", keep="first", maintain_order=True)
    codes = _short_codes()
    words = pl.concat(
        [_whole_words(counts, whole_words), codes.select("word", spelling=pl.lit(None, pl.String))]
    )
    words = words.with_columns(piece=WORD_START + pl.col("word").str.replace_all(" ", WORD_START))
    words = words.join(pieces, on="piece", how="anti", maintain_order="left")
    cut = Vocabulary(piece_model(pieces)).cut(words["word"])
    running = np.concatenate([[0], np.cumsum(pieces["score"].to_numpy()[cut.ids])])
    scores = np.minimum(running[cut.starts + cut.counts] - running[cut.starts], -2) + _WHOLE_WORD_BONUS
    added = words.select("piece", score=scores, spelling=(WORD_START + pl.col("spelling")).fill_null(""))
    names = WORD_START + counts.filter("is_name")["word"]
    # In alphabetical order they load a third sooner.
    ordered = pl.concat([pieces.slice(len(special)), added]).sort("piece")
    piece, is_name = pl.col("piece"), pl.col("is_name")
    pieces = (
        pl.concat([special, ordered]).with_row_index("row").with_columns(is_name=piece.is_in(names.implode()))
    )
    meant = piece.replace(
        WORD_START + codes["word"].str.replace_all(" ", WORD_START), WORD_START + codes["emoji"]
    )
    row = (
        pl.when(is_name)
        .then(is_name.arg_max())
        .otherwise(meant.replace_strict(pieces["piece"], pieces["row"]))
    )
    return pieces.with_columns(row=row.cast(pl.Int64))


def piece_model(pieces: pl.DataFrame) -> bytes:
    """The pieces as a sentencepiece model that takes its text as it is."""
    schema: Any = sentencepiece_model_pb2
    model = schema.ModelProto()
    model.normalizer_spec.name = "identity"
    model.normalizer_spec.add_dummy_prefix = False
    model.normalizer_spec.remove_extra_whitespaces = False
    for piece, score in pieces.select("piece", "score").iter_rows():
        model.pieces.add(piece=piece, score=score)
    model.pieces[0].type = schema.ModelProto.SentencePiece.UNKNOWN
    return model.SerializeToString()


def _pretrained_pieces(tokenizer: str) -> pl.DataFrame:
    listed = json.loads(pretrained(transformers.AutoTokenizer, tokenizer).backend_tokenizer.to_str())
    pieces = pl.DataFrame(
        listed["model"]["vocab"], schema={"spelling": pl.String, "score": pl.Float64}, orient="row"
    )
    piece = pl.col("piece")
    return (
        # Where there are no spaces, a piece is the same at the start of a word as inside one.
        pieces.with_columns(piece=pl.col("spelling").str.to_lowercase().str.replace(f"^▁({UNSPACED})", "$1"))
        .filter(
            piece.str.contains(_SHARED_SCRIPTS),
            piece.str.contains(_ONE_WORD),
            ~piece.str.contains(EMOJI_SIGN),
        )
        .sort(piece == pl.col("spelling"), "score", "spelling", descending=True)
        .group_by("piece", maintain_order=True)
        .agg((pl.col("score").exp().sum().log() * 4).round() / 4, pl.first("spelling"))
    )


def _whole_words(counts: pl.DataFrame, whole_words: Mapping[str, int]) -> pl.DataFrame:
    word = pl.col("word")
    common = (
        counts.filter(
            pl.col("uses") > 1,
            word.str.contains(r"^[\w'*--\d]{2,24}$|^[!?.]{2,3}$"),
            ~word.str.contains(UNSPACED),
        )
        .sort("uses", "word", descending=True)
        .with_columns(rank=pl.int_range(pl.len()).over("lang"))
        .filter((pl.col("rank") < pl.col("lang").replace_strict(whole_words, default=0)) | pl.col("is_name"))
    )
    kazakh = common.filter(pl.col("lang") == "kk").head(_RESPELLED_KAZAKH_WORDS)
    signs = pl.DataFrame({"word": [LINK_WORD, MENTION_WORD, *_EMOTICONS]})
    signs_of_emoji = _characters(EMOJI_SIGN)
    # The encoders know few emoji, but they can read an emoji's name.
    described = [f"{sign} {unicodedata.name(sign, '').lower()}" for sign in signs_of_emoji]
    frequent_elsewhere = counts.filter(pl.col("lang") != "kk", pl.col("uses") > 20)
    respelled = pl.concat(kazakh.select(respell(word, name), spelling=word) for name in SPELLINGS)
    return pl.concat(
        [
            signs.with_columns(spelling=word),
            pl.DataFrame({"word": signs_of_emoji, "spelling": described}),
            respelled.join(frequent_elsewhere, on="word", how="anti", maintain_order="left"),
            common.select(word, spelling=word),
        ]
    ).unique("word", keep="first", maintain_order=True)


def _short_codes() -> pl.DataFrame:
    """Each `emoji` of one character, and a `word` for each of its codes."""
    known = set(_characters(EMOJI_SIGN))
    named = [
        (code.lower(), sign.rstrip("\ufe0f"))
        for sign, entry in emoji.EMOJI_DATA.items()
        for code in (entry["en"], *entry.get("alias", []))
        if sign.rstrip("\ufe0f") in known
    ]
    codes = pl.DataFrame(named, ["word", "emoji"], orient="row").filter(
        pl.col("word").str.contains(f"^{SHORT_CODE}$")
    )
    spelled = pl.Series("word", normalise(codes["word"]).split("\n")[:-1])
    return codes.with_columns(spelled).unique("word", keep="first", maintain_order=True)


def _characters(pattern: str) -> pl.Series:
    characters = pl.Series(
        [chr(code) for code in (*range(0x21, 0x3300), *range(0x4E00, 0xA000), *range(0x1F000, 0x1FB00))]
    )
    return characters.filter(characters.str.contains(pattern))

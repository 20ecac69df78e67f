"""Keeps text that is written to a CSV from being run as a formula."""

import polars as pl

AS_TEXT = pl.col(pl.String).str.replace(r"^(\s*[=+\-@＝＋－＠]|[\t\r])", "'$1")

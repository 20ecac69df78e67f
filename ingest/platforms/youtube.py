"""YouTube comments, from the Data API and from youtube-comment-downloader."""

from typing import Any

from msgspec import Struct

from ..markup import html_to_text
from ..posts import RawItem, RawPost, total

SOURCE = "youtube"


class _Snippet(Struct, rename="camel"):
    text_original: str | None = None
    text_display: str = ""
    published_at: str | None = None
    author_display_name: str | None = None
    video_id: str | None = None
    top_level_comment: "Comment | None" = None
    like_count: Any = None
    total_reply_count: Any = None


class Comment(Struct):
    """A comment, or a thread. A thread's `replies` are read as any post's nested comments are."""

    id: str
    snippet: _Snippet

    def items(self) -> list[RawItem]:
        comment = self.snippet.top_level_comment or self
        own, video_id = comment.snippet, self.snippet.video_id
        url = video_id and f"https://www.youtube.com/watch?v={video_id}&lc={comment.id}"
        text = own.text_original or html_to_text(own.text_display)
        engagement = total(own.like_count, self.snippet.total_reply_count)
        return [
            RawPost(
                text, comment.id, own.published_at, SOURCE, own.author_display_name, url, None, engagement
            )
        ]


class DownloadedComment(Struct):
    """From youtube-comment-downloader. Its `time` is prose, such as "2 weeks ago"."""

    cid: str
    text: str
    author: str | None = None
    time_parsed: float | None = None
    votes: Any = None

    def items(self) -> list[RawItem]:
        return [
            RawPost(self.text, self.cid, self.time_parsed, SOURCE, self.author, engagement=total(self.votes))
        ]

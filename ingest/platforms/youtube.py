"""YouTube comments, from the Data API and from the two usual downloaders."""

from collections.abc import Sequence

from msgspec import Struct

from .markup import html_to_text
from .posts import Item, Post

SOURCE = "youtube"


def _url(video_id: str | None, comment_id: str) -> str | None:
    return video_id and f"https://www.youtube.com/watch?v={video_id}&lc={comment_id}"


class _Snippet(Struct, rename="camel"):
    text_original: str | None = None
    text_display: str = ""
    published_at: str | None = None
    author_display_name: str | None = None
    video_id: str | None = None
    top_level_comment: "Comment | None" = None


class _Replies(Struct, frozen=True):
    comments: "Sequence[Comment]" = ()


class Comment(Struct):
    """A comment, or a thread with its replies."""

    id: str
    snippet: _Snippet
    replies: _Replies = _Replies()

    def items(self) -> list[Item]:
        video_id = self.snippet.video_id
        return [
            each.post(video_id) for each in [self.snippet.top_level_comment or self, *self.replies.comments]
        ]

    def post(self, video_id: str | None) -> Post:
        snippet = self.snippet
        text = snippet.text_original or html_to_text(snippet.text_display)
        url = _url(video_id, self.id)
        return Post(text, self.id, snippet.published_at, SOURCE, snippet.author_display_name, url)


class DownloadedComment(Struct):
    """From youtube-comment-downloader. Its `time` is prose, such as "2 weeks ago"."""

    cid: str
    text: str
    author: str | None = None
    time_parsed: float | None = None

    def items(self) -> list[Item]:
        return [Post(self.text, self.cid, self.time_parsed, SOURCE, self.author)]

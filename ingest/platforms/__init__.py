"""Each platform's own record, as items."""

from .feeds import items_from_feed
from .records import items_from_records

__all__ = ["items_from_feed", "items_from_records"]

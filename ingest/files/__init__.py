"""Files, folders and pipes of posts, in any known format, told from their content."""

from .archive import Archive, open_archives
from .labelled import read_table
from .options import ReadOptions

__all__ = ["Archive", "ReadOptions", "open_archives", "read_table"]

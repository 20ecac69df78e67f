"""Files, folders and pipes of posts, in any known format, told from their content."""

from .archive import Archive, open_archives, recognise_grown_files
from .labelled import read_table
from .options import ReadOptions
from .reader import frame_items

__all__ = ["Archive", "ReadOptions", "frame_items", "open_archives", "read_table", "recognise_grown_files"]

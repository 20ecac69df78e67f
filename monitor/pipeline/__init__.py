"""Posts in, counts out, with no I/O. Live counting, search and replay all run this same code."""

"""Topics, counting, the store, and what is served from it."""

"""The Redis store. docs/storage.md describes its layout."""

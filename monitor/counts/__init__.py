"""The Redis store. docs/counting.md describes its layout."""

"""Topics: their configuration, their query language, and matching them against posts."""

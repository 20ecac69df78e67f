"""Sources that never end: Bluesky, Mastodon and feeds. Only their own modules load network libraries."""

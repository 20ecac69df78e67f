"""Answers questions about the counts and the posts, for the page, the API and the report."""

"""Tells people of stories, of their own rules coming true, and of each day or week."""

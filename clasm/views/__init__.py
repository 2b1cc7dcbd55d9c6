"""A record as text and as a page."""

"""The HTTP server, the page, and the page frozen as a report."""

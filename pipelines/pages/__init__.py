"""Self-contained HTML pages: the report, and the review of generated pairs."""

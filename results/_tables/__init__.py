"""The manual's tables, each a function that gives Markdown."""

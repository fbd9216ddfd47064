"""Statistics, figures and the HTML page, for any domain."""

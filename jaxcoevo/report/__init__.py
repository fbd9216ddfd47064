"""Statistics, figures and the HTML page, for any domain."""

# Every page and animation holds this as a comment, by which a later command knows it for ours.
SIGNATURE = b"jaxcoevo wrote this file, and may replace it"

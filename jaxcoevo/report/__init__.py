"""Statistics, figures and the HTML page, for any domain."""

# Every page and animation holds this as a comment, by which a later command knows it for ours.
SIGNATURE = b"jaxcoevo wrote this file, and may replace it"


def counted(count: int, noun: str) -> str:
    """A count in words.

    >>> counted(1, "seed"), counted(2000, "generation")
    ('1 seed', '2,000 generations')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

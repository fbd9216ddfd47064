"""The errors that a caller may want to catch."""


class InputError(ValueError):
    """A file or setting cannot be used. The message is one line that names the cause."""


class JobError(Exception):
    """Another process of a distributed job has gone. What was saved resumes."""


def one_line(error: Exception) -> str:
    """What a user's own code raised, short enough for an `InputError`."""
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line:.200}"

"""The errors that a caller may want to catch."""


class InputError(ValueError):
    """A file or setting cannot be used. The message is one line that names the cause."""


class JobError(Exception):
    """Another process of a distributed job has gone. What was saved resumes."""

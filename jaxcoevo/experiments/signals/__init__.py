"""The measures of communication, for any task with a channel."""

"""The error that ends a command with one message."""


class CannotRun(Exception):
    """Something that the user can mend stops the command. It exits with status 2."""

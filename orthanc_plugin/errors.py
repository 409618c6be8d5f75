"""The errors that reach the user as one message."""


class CannotRun(Exception):
    """Something that the user can mend stops the command. It exits with status 2."""


class Outage(Exception):
    """Something that all jobs need is missing for now, such as Orthanc or room on the disk. They wait for it."""

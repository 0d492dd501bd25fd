"""Errors that end a `raydeck` command with one line and no traceback."""


class LaunchError(Exception):
    """Start-up cannot go on. The message is one sentence for the user, shown without a traceback."""


class ProvisionError(LaunchError):
    """A program or an asset could not be fetched."""


class UpkeepError(Exception):
    """For someone at the command line: what cannot be done, and what to do about it."""


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split()).rstrip(".")

"""The `raydeck` program, which is also `manage.py`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from console.core.command_errors import LaunchError, UpkeepError, one_line
from console.upkeep import liveness

# Django is imported inside the functions: `alive` needs none of it, and Ctrl-C during that slow import must be quiet.


def main() -> None:
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)


def _run() -> None:
    match sys.argv[1:]:
        case ["alive", role] if role in liveness.ROLES:
            sys.exit(liveness.why_not_alive(role))

    from django.core.management import execute_from_command_line

    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    with nullcontext() if "--traceback" in sys.argv else failing_plainly():
        execute_from_command_line(["raydeck", *sys.argv[1:]])


@contextmanager
def failing_plainly() -> Iterator[None]:
    """What the user can mend ends any command, Django's own too, with one line and no traceback."""
    from django.core.exceptions import ImproperlyConfigured
    from django.db import Error

    try:
        yield
    except (ImproperlyConfigured, LaunchError, UpkeepError) as error:
        sys.exit(f"raydeck: {error}")
    except Error as error:
        from console.core import readiness

        if file := readiness.missing_file():
            sys.exit(f"raydeck: There is no database at {file}. {readiness.HOW_TO_GET_ONE}")
        sys.exit(f"raydeck: The database failed: {one_line(error)}. Try `raydeck doctor`.")

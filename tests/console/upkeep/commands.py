"""`raydeck ARGS...` inside the test's process, on its database."""

import io

import pytest
from django.core.management import call_command

from console.cli import failing_plainly


def run(*args):
    output = io.StringIO()
    call_command(*map(str, args), stdout=output, stderr=output)
    return output.getvalue()


def refusal(*args):
    with pytest.raises(SystemExit) as stopped, failing_plainly():
        run(*args)
    return str(stopped.value)

import subprocess
import sys

PROGRAM = """
import resource
from console.core.interpreter import tune_interpreter

resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1000))
tune_interpreter()
print(*resource.getrlimit(resource.RLIMIT_NOFILE))
"""


def test_a_process_may_open_as_many_files_as_the_system_lets_it():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split() == ["1000", "1000"]

import subprocess
import sys

from console.core.paths import PROJECT_DIR


def test_what_supervises_the_processes_loads_no_framework():
    script = "import sys, console.launcher.running; print(*sys.modules)"

    modules = subprocess.check_output([sys.executable, "-c", script], cwd=PROJECT_DIR, text=True).split()

    assert "console.launcher.supervisor" in modules
    assert not {"django", "celery", "redis", "aiohttp"} & {*modules}

"""`raydeck`, but the launcher's back-off does not grow, since these tests kill one process dozens of times."""

from console.cli import main
from console.launcher import running

if __name__ == "__main__":
    *python, script = running.ARGV
    running.ARGV = (*python, f"import console.launcher.supervisor as s; s.restart_delay = lambda deaths: 0; {script}")
    main()

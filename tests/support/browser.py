import asyncio
import os
import shutil
import warnings

from playwright.sync_api import Page

from tests.support.programs import missing

NAMES = ("chromium", "chromium-browser", "google-chrome")
# Without these, Chromium calls home while the tests run.
FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP *.raydeck.test 127.0.0.1, MAP *.dashboards.test 127.0.0.1, "
    "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE *.localhost, EXCLUDE 127.0.0.1",
)


def launch_chromium(playwright):
    chosen = os.environ.get("RAYDECK_CHROMIUM")
    executable = next(filter(None, map(shutil.which, [chosen] if chosen else NAMES)), None)
    if executable is None:
        missing(chosen or "Chromium", "install it (apt-get install chromium), or name its path in RAYDECK_CHROMIUM.")
    return playwright.chromium.launch(executable_path=executable, headless=True, args=list(FLAGS))


def close(opened, seconds=20):
    """A page or a context. Now and then Chromium never confirms it, and Playwright's own `close` has no timeout."""
    options = {"run_before_unload": None} if isinstance(opened, Page) else {}
    try:
        opened._sync(asyncio.wait_for(opened._impl_obj.close(reason=None, **options), seconds))
    except TimeoutError:
        warnings.warn(f"Chromium did not confirm that {opened} is closed", stacklevel=2)

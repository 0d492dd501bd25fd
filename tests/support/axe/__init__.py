"""axe-core, from npm, on a page that is open in Playwright."""

from functools import cache
from pathlib import Path

from console.core.command_errors import ProvisionError
from console.provisioning.assets import node_modules
from tests.support.programs import missing

_IN_BOTH_THEMES = """async () => {
    const found = [];
    for (const [theme, options] of [["light", {}], ["dark", {runOnly: ["color-contrast", "link-in-text-block"]}]]) {
        document.documentElement.dataset.bsTheme = theme;
        for (const change of document.getAnimations()) if (change instanceof CSSTransition) change.finish();
        const {violations} = await axe.run({...options, resultTypes: ["violations"], preload: false});
        for (const {id, nodes} of violations.filter(({impact}) => ["serious", "critical"].includes(impact))) {
            found.push(...nodes.map((node) => `${theme}: ${id}: ${node.html.slice(0, 120)}: ${node.failureSummary}`));
        }
    }
    document.documentElement.dataset.bsTheme = "light";
    return found;
}"""


@cache
def _source():
    try:
        return (node_modules(Path(__file__).parent) / "axe-core/axe.min.js").read_text()
    except ProvisionError as error:
        missing("axe-core", f"it comes from npm. {error}")


def serious_faults(page):
    # Not as a script element, which the content security policy forbids.
    page.evaluate(_source())
    return page.evaluate(_IN_BOTH_THEMES)

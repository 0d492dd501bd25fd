"""Which routes are pages, and what each answers to an administrator while its cluster does not."""

import re

PHONE, DESK = {"width": 390, "height": 800}, {"width": 1280, "height": 900}
_NOT_PAGES = re.compile(
    r"^/(api|oidc|sign-in/.|invitation|search|health|readyz|metrics|language|sign-out|api-call)"
    r"|/(export|dashboard|bulk|backup|from-yaml)/$|/copies/|\.zip$|/outputs/demo$"
)
_NOT_200 = {
    302: r"^/$|^/people/users/\d+/link/$",
    # These take only a POST.
    405: (
        r"/(revoke|recreate|adopt|recover|check|accept|apply|enforce|resume|pause|run|ray-metrics|cancel|retry)/$"
        r"|/ingress/remove/$"
        r"|/(profiles|templates)/demo/delete/$|/(node-ports|grants|subscriptions)/\w+/remove/$|/channels/demo/test/$"
        r"|/right-size/$"
    ),
    # These must ask the cluster, and say that it is down.
    503: (
        r"/addons/\w+/(migrations|drift|leftovers|uninstall)/$|/policy/(edit|pool|history/1/revert)/$"
        r"|/ray(cluster|job|service)s/demo/delete/$|/ray(cluster|service)s/demo/edit/$|/serve-config/$"
        r"|/rayservices/demo/code/$"
    ),
}


def expected_statuses(paths):
    return {
        path: next((status for status, pattern in _NOT_200.items() if re.search(pattern, path)), 200)
        for path in paths
        if not _NOT_PAGES.search(path)
    }

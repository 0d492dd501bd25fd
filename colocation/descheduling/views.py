from functools import partial

from django.http import HttpRequest, HttpResponse

from colocation.descheduling import moving, queries
from colocation.pages import enter, show
from colocation.policy import table
from colocation.policy.effective import of_cluster
from colocation.policy.stored import Stored
from colocation.proposals import reviewed_form
from console.accounts.roles import Role
from console.web.forms import Form
from console.web.paging import page_of

_TAB = "colocation-migrations"


def migrations(request: HttpRequest, cluster: str) -> HttpResponse:
    _access, site = enter(request, cluster)
    policy = of_cluster(Stored.mirrored(site).policy)
    context = {
        "page": page_of(request, queries.migrations_of(site)),
        "strategies": [setting.label for setting in (table.HOTSPOTS, *table.STRATEGIES) if policy[setting]],
        "is_dry_run": policy[table.DRY_RUN],
        "runs": site.runs("koord-descheduler"),
    }
    return show(request, site, "migrations", _TAB, **context)


def dry_run(request: HttpRequest, cluster: str) -> HttpResponse:
    _access, site = enter(request, cluster)
    return show(request, site, "dry_run", _TAB, verdicts=queries.would_move(site))


def move(request: HttpRequest, cluster: str) -> HttpResponse:
    access, site = enter(request, cluster, Role.OPERATOR)
    form = Form(request, moving.MoveSchema, {key: request.GET.get(key, "") for key in ("namespace", "pod")})
    page = partial(show, request, site, "move", _TAB)
    return reviewed_form(request, form, partial(moving.propose, access, site), page)

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.access import Access
from console.accounts.roles import Role
from console.core import spreadsheets
from console.web.api.etags import IF_MATCH, if_match, with_etag
from console.web.api.responses import FileView, dataclass_response, serializer_for
from console.web.pages.pagination import Pagination
from console.web.pages.rendering import locate
from ray_mgmt.usage.figures import UsageFigures, UsageReport, UsageSeries
from ray_mgmt.usage.periods import utc
from ray_mgmt.usage.prices import PriceList, PriceSchema, prices_of, remove_prices, set_prices
from ray_mgmt.usage.queries import GROUPS, Usage, UsageFilter, UsageQuery

_GAPS_LISTED = 100
_PAGING = [OpenApiParameter(name, {"type": "integer", "minimum": 1}) for name in ("page", "page_size")]


def _asked(request: Request, cluster: str | None, schema: type[UsageFilter]) -> tuple[Usage, dict[str, Any]]:
    access = Access.of(request)
    found = access.cluster(cluster) if cluster else None
    # As a plain dict, so that a misspelt filter is refused.
    given = {key: value for key, value in request.GET.items() if value and key not in {"page", "page_size", "format"}}
    values = schema.checked(given).validated_data
    return Usage.asked(access, found, values), values


class Report(APIView):
    @extend_schema(parameters=[UsageQuery, *_PAGING], responses=serializer_for(UsageReport))
    def get(self, request: Request, cluster: str | None = None) -> Response:
        """What Ray's pods held, used and cost in a period, in the namespaces that the caller may see."""
        usage, values = _asked(request, cluster, UsageQuery)
        pages = Pagination()
        page = pages.paginate_queryset(usage.grouped(values["by"], values["ordering"]), request) or []
        assert pages.page is not None
        report = UsageReport(
            count=pages.page.paginator.count,
            next=pages.get_next_link(),
            previous=pages.get_previous_link(),
            results=[usage.row(sums) for sums in page],
            total=usage.total(),
            since=utc(usage.period.since),
            until=utc(usage.period.until),
            gaps=usage.gaps[:_GAPS_LISTED],
            gap_count=len(usage.gaps),
            currency=usage.currency,
            unpriced_clusters=usage.unpriced_clusters,
        )
        return dataclass_response(report)


class Series(APIView):
    @extend_schema(parameters=[UsageFilter], responses=serializer_for(UsageSeries))
    def get(self, request: Request, cluster: str | None = None) -> Response:
        """The usage report by hour, day or month, whichever suits the period's length."""
        return dataclass_response(_asked(request, cluster, UsageFilter)[0].series())


class Export(FileView):
    @extend_schema(parameters=[UsageQuery], responses={(200, "text/csv"): str})
    def get(self, request: Request, cluster: str | None = None) -> HttpResponse:
        """Every row of the usage report, as CSV."""
        usage, values = _asked(request, cluster, UsageQuery)
        content = spreadsheets.as_csv(_table(usage, values["by"], values["ordering"]), begins_file=True)
        name = f"raydeck-usage-by-{values['by']}-{usage.period.local(usage.period.since):%F}.csv"
        headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
        return HttpResponse(content, spreadsheets.MEDIA_TYPE, headers=headers)


def _table(usage: Usage, by: str, ordering: str) -> Iterator[list[Any]]:
    columns = [*GROUPS[by], *(item.name for item in fields(UsageFigures))]
    period = [usage.period.local(moment).isoformat() for moment in (usage.period.since, usage.period.until)]
    with_gaps = {gap.cluster for gap in usage.gaps}
    yield [*columns, "currency", "since", "until", "has_gaps"]
    for row in map(usage.row, usage.grouped(by, ordering)):
        has_gaps = row.cluster in with_gaps if row.cluster else bool(with_gaps)
        yield [*(getattr(row, name) for name in columns), usage.currency, *period, has_gaps]


class Prices(APIView):
    @extend_schema(responses=serializer_for(PriceList))
    def get(self, request: Request, cluster: str) -> Response:
        """The cluster's prices."""
        prices = prices_of(locate(request, cluster)[1])
        return with_etag(dataclass_response(prices), prices.revision)

    @extend_schema(request=PriceSchema, responses=serializer_for(PriceList), parameters=[IF_MATCH])
    def put(self, request: Request, cluster: str) -> Response:
        """Set the prices from now on, or from `since`. A cluster's first prices cover all its past."""
        access, found = locate(request, cluster)
        access.require(Role.ADMINISTRATOR)
        set_prices(access, found, PriceSchema.checked(request.data).validated_data, if_match(request))
        return self.get(request, cluster)

    @extend_schema(responses={204: None}, parameters=[IF_MATCH])
    def delete(self, request: Request, cluster: str) -> Response:
        """Remove all of the cluster's prices, past ones too."""
        remove_prices(*locate(request, cluster), if_match(request))
        return Response(status=204)

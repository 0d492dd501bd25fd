"""The API call that the form for a bulk action stands for."""

from django.http import HttpRequest

from console.operations import bulk
from console.web.forms.api_calls import Call, form_values
from console.web.pages.rendering import locate


def _bulk(request: HttpRequest, cluster: str, rows_of: bulk.RowsOf, **route: str) -> Call:
    list_url = rows_of(*locate(request, cluster), **route).url
    return Call("POST", f"{list_url.lstrip('/')}bulk/", form_values(request, bulk.BulkChoice))


FORMS = [(bulk.page, _bulk)]

"""Django's PostgreSQL backend, made to take whatever SQLite takes."""

import json
from functools import partial
from typing import Any

from django.db.backends.postgresql import base, operations
from psycopg.types.json import Jsonb

from console.database.scrubbing import scrub_params, scrubbed_json


class DatabaseOperations(operations.DatabaseOperations):
    compiler_module = "console.database.postgresql.compiler"

    def adapt_json_value(self, value: Any, encoder: type[json.JSONEncoder] | None) -> Any:
        return Jsonb(value, dumps=partial(scrubbed_json, encoder=encoder))


class DatabaseWrapper(base.DatabaseWrapper):
    ops_class = DatabaseOperations
    # As on SQLite, `max_length` is for forms and serializers to enforce.
    data_types = {**base.DatabaseWrapper.data_types, "CharField": "varchar"}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(scrub_params)

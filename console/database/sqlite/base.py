"""Django's SQLite backend, made to store the same text as PostgreSQL's."""

import json
from typing import Any

from django.db.backends.sqlite3 import base, operations

from console.database.scrubbing import may_need_scrubbing, scrub_params, scrubbed_json


class DatabaseOperations(operations.DatabaseOperations):
    def adapt_json_value(self, value: Any, encoder: type[json.JSONEncoder] | None) -> str:
        # SQLite compares JSON as text, so it is written as Django has always written it.
        text = json.dumps(value, cls=encoder)
        return json.dumps(json.loads(scrubbed_json(value, encoder)), cls=encoder) if may_need_scrubbing(text) else text


class DatabaseWrapper(base.DatabaseWrapper):
    ops_class = DatabaseOperations

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(scrub_params)

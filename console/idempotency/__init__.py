"""The API's `Idempotency-Key` header: a POST that is repeated changes nothing and gets the first response."""

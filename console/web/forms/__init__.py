"""HTML forms that are made from the API's serializers, and the `curl` command for a filled-in form."""

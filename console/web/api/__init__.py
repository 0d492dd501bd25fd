"""What all API routes share: errors, filters, ETags, parsers, responses and the OpenAPI description."""

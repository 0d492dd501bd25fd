"""Koordinator's ElasticQuotas: listing, editing and deleting them."""

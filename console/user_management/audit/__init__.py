"""Listing, filtering and exporting the audit log."""

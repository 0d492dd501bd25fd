"""Reaching a Ray cluster's head from outside: the Dashboard's proxy, Ray's Jobs API, and node ports."""

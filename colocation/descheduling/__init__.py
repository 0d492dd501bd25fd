"""Koordinator's descheduler: the pods that it has moved or would move, and moving one on request."""

"""Streaming a log to the API or to a page's WebSocket, with search and terminal colours."""

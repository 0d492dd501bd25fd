"""Downloading and building what the console needs to run: Helm, Redis, static assets and translations."""

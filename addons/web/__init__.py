"""The plugin center's pages, API views and serializers."""

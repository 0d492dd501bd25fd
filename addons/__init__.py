"""The plugin center: installing, changing and removing KubeRay, Koordinator and Volcano with Helm."""

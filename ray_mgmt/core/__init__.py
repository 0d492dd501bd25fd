"""What every Ray feature builds on: the three kinds, their manifests and mirror rows, and the client of Ray's API."""

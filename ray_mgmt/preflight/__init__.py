"""The checks that a manifest gets before it is created or edited. `run.preflight` runs them all."""

"""An add-on's Helm release: its chart, desired settings, CRDs and present status."""

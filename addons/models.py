"""Django looks for the app's models here."""

from addons.releases.models import Change, ChartSource, Installation, Origin

__all__ = ["Change", "ChartSource", "Installation", "Origin"]

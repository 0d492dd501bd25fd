"""The errors that requests to a cluster, and Helm, can raise."""

import ssl
from typing import Any, Literal

from console.kube.objects import dig

NOT_KUBERNETES = "what answered is not a Kubernetes API server"
PemFault = Literal["authority", "certificate-or-key", "encrypted-key", "mismatch"]


class KubeError(Exception):
    """Anything that went wrong on the way to a cluster, or in it."""

    @property
    def is_transient(self) -> bool:
        """Whether the same request may well succeed in a moment."""
        return False


class CredentialsError(KubeError):
    """The credentials could not be loaded, so no request was made."""


class PemError(CredentialsError):
    def __init__(self, fault: PemFault) -> None:
        super().__init__(f"a certificate or key is not usable ({fault})")
        self.fault = fault


class UnreachableError(KubeError):
    @property
    def is_transient(self) -> bool:
        return True

    @property
    def untrusted(self) -> bool:
        """Whether something did answer, with a certificate that failed the check."""
        error: BaseException | None = self
        while error and not isinstance(error, ssl.SSLCertVerificationError):
            error = error.__cause__ or error.__context__
        return error is not None


class GatewayError(UnreachableError):
    """A 404, 409 or 410 that is not known to come from Kubernetes, and so says nothing about any object."""

    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status}, probably from a gateway in front of it")
        self.status = status


class HelmError(KubeError):
    pass


class ApiError(KubeError):
    """The API server answered with an error status."""

    def __init__(self, status: int, body: Any) -> None:
        reply = body if isinstance(body, dict) else {}
        super().__init__(str(reply.get("message") or f"HTTP {status}"))
        self.status = status
        self.causes: list[dict[str, str]] = dig(reply, "details", "causes") or []
        self.from_kubernetes = reply.get("kind") == "Status"

    @property
    def is_transient(self) -> bool:
        return self.status == 429 or self.status >= 500

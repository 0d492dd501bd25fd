"""The exceptions by which an action is refused or fails. Pages and the API each turn them into a response."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import ClassVar

from console.core import messages
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.kube.admission import PROMPT_SECONDS, Blockage
from console.kube.errors import ApiError, CredentialsError, HelmError, KubeError, PemError, UnreachableError


class Problem(Exception):
    status: ClassVar[int]
    code: ClassVar[str]
    link: tuple[str, str] | None = None
    """The label and the URL of a link that the error page offers."""


class Refused(Problem):
    """The input is at fault, and the findings say where."""

    status, code = 400, "refused"

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        super().__init__(messages.join(*(item.message for item in self.findings if item.severity is Severity.ERROR)))


def refusal(field: str, message: str, code: str = "invalid") -> Refused:
    """For one error in one field."""
    return Refused([Finding(code=code, field=field, message=message)])


class Forbidden(Problem):
    status, code = 403, "permission_denied"


class Missing(Problem):
    """Also for what exists but is none of the caller's business."""

    status, code = 404, "not_found"


class Conflict(Problem):
    status, code = 409, "conflict"


class Stale(Conflict):
    """What was edited has changed since it was read."""

    code = "stale"

    def __init__(self, message: str = "") -> None:
        super().__init__(message or _("Someone has changed it since you began. Nothing of yours has been applied."))


class TooManyAttempts(Forbidden):
    status, code = 429, "throttled"


class Unavailable(Problem):
    status, code = 503, "unavailable"


def explain(error: KubeError) -> str:
    """One sentence for the user."""
    text = str(error)
    # rstrip would drop the code of a cause that is a message itself.
    cause = {"cause": text.rstrip(".") if text.endswith(".") else text}
    match error:
        case UnreachableError(untrusted=True):
            message = _("The API server's certificate is not trusted: %(cause)s. Check the authority and the address.")
            return message % cause
        case UnreachableError():
            return _("The cluster's API server cannot be reached: %(cause)s.") % cause
        case PemError(fault="mismatch"):
            return _("The client key does not belong to the client certificate. Take both from the same kubeconfig.")
        case PemError(fault="encrypted-key"):
            return _("The client key is locked with a passphrase. Use a copy that has none.")
        case PemError(fault="authority"):
            return _("The certificate authority's certificate is damaged. It may have been cut short.")
        case PemError():
            return _("The client certificate or its key is damaged. It may have been cut short.")
        case CredentialsError():
            return _("The cluster's credentials cannot be loaded: %(cause)s.") % cause
        case HelmError():
            return _("Helm failed: %(cause)s.") % cause
        case ApiError(status=401):
            return _("The cluster does not accept these credentials. They may have expired or been revoked.")
        case ApiError(status=403):
            return _("The cluster does not permit this: %(cause)s.") % cause
        case _:
            return _("The cluster answered: %(cause)s.") % cause


def explain_blockage(blockage: Blockage, kind: str = "Pod") -> str:
    """What the dry run met, and for each webhook that may be behind it, what to mend."""
    facts = {"kind": kind, "seconds": PROMPT_SECONDS, "cause": blockage.cause.rstrip(".")}
    if blockage.reason == "timeout":
        sentences = [_("Creating a %(kind)s in a dry run got no answer within %(seconds)d seconds.") % facts]
    else:
        sentences = [_("Creating a %(kind)s in a dry run failed: %(cause)s.") % facts]
    names: dict[tuple[str, str, bool], list[str]] = {}
    for hook in blockage.webhooks if blockage.reason != "refused" else []:
        names.setdefault((hook.address, hook.port, hook.served), []).append(hook.name)
    for (address, port, served), hooks in names.items():
        if served:
            advice = _("The API server calls %(names)s at %(address)s: let it reach TCP port %(port)s there.")
        else:
            advice = _("The API server calls %(names)s at %(address)s, which has no ready pod.")
        sentences.append(advice % {"names": ", ".join(hooks), "address": address, "port": port})
    return messages.join(*sentences)


@contextmanager
def asking_cluster() -> Iterator[None]:
    """For the few requests that a user waits for: a cluster's failure becomes a problem to show."""
    try:
        yield
    except KubeError as error:
        raise Unavailable(explain(error)) from error

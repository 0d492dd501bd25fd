"""Whatever is sent as a kubeconfig gives credentials for an HTTPS server, or a refusal that keeps them secret."""

import json

import pytest

from console.clusters.kubeconfig import read_kubeconfig
from console.core.documents import write_documents
from console.core.problems import Refused
from tests.console.helpers import TOKEN, base64_of, kubeconfig
from tests.support.chance import seeds

pytestmark = pytest.mark.slow

PEM = base64_of("-----BEGIN CERTIFICATE-----")
USER = {"token": TOKEN, "client-certificate-data": PEM, "client-key-data": PEM}
SOUND = json.loads(kubeconfig({"certificate-authority-data": PEM, "tls-server-name": "localhost"}, USER))


@pytest.mark.parametrize("spoilt", ["values", "bytes"])
def test_spoilt_kubeconfigs(spoilt):
    schemes, complaints = set(), set()
    for chance in seeds(500):
        if spoilt == "values":
            content = write_documents(chance.with_odd_values(SOUND))
        else:
            content = chance.with_odd_bytes(write_documents(SOUND).encode())
        try:
            schemes.add(read_kubeconfig(content).server[:8])
        except Refused as refusal:
            complaints.add(str(refusal))

    assert schemes == {"https://"}
    assert len(complaints) > 5
    assert [text for text in complaints if not text or TOKEN in text] == []

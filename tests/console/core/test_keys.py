import pytest
from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured

from console.core.keys import encryption_keys
from console.core.problems import Unavailable
from console.sealed import Sealed

OLD, NEW = Fernet.generate_key().decode(), Fernet.generate_key().decode()


@pytest.fixture
def use_keys(monkeypatch):
    return lambda text: monkeypatch.setenv("RAYDECK_ENCRYPTION_KEYS", text)


def test_the_first_key_writes_and_any_key_reads(use_keys):
    use_keys(OLD)
    before = Sealed.of({"a": 1})
    use_keys(f"{NEW}, {OLD}")
    after = Sealed.of(before.open())
    use_keys(NEW)

    assert (after.open(), repr(after)) == ({"a": 1}, "Sealed()")
    with pytest.raises(Unavailable, match="no longer has"):
        before.open()


@pytest.mark.parametrize("text", ["short", ",", "é"])
def test_what_is_no_key_names_the_setting(use_keys, text):
    use_keys(text)
    with pytest.raises(ImproperlyConfigured, match="RAYDECK_ENCRYPTION_KEYS"):
        encryption_keys()


def test_a_lost_key_is_explained_and_breaks_no_page(signed_in, use_keys):
    use_keys(NEW)
    client = signed_in("admin")

    assert [client.get(f"/clusters/{path}").status_code for path in ("", "test/", "test/settings/")] == [200] * 3
    assert "Restore encryption.key" in client.post("/clusters/test/check/").text

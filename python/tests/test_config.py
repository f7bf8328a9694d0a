import pytest

import harrier


def test_the_variable_turns_tls_on(tmp_path, monkeypatch):
    monkeypatch.setenv("HARRIER_TLS_DIR", str(tmp_path))
    with pytest.raises(harrier.Error, match=r"ca\.crt"):
        harrier.Executor("127.0.0.1:1", "token")  # which connects only at its first call


@pytest.mark.parametrize("blank", [None, "", " ", ",", [], [""]])
def test_a_blank_address_is_not_given(blank, monkeypatch):
    for variable, want in [("10.0.0.5:1", "10.0.0.5:1"), ("", "127.0.0.1:7420"), (" ", "127.0.0.1:7420")]:
        monkeypatch.setenv("HARRIER_ADDR", variable)
        assert list(map(str, harrier._config.find_addresses(blank))) == [want]

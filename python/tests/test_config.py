import pytest

import harrier


def test_the_variable_turns_tls_on(tmp_path, monkeypatch):
    monkeypatch.setenv("HARRIER_TLS_DIR", str(tmp_path))
    with pytest.raises(harrier.Error, match=r"ca\.crt"):
        harrier.Executor("127.0.0.1:1", "token")  # which connects only at its first call

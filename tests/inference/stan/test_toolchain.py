import pytest

from raterlens.errors import ToolchainError
from raterlens.inference.stan import toolchain


def test_cache_path_with_spaces_raises_before_installation(tmp_path, monkeypatch):
    monkeypatch.setenv("RATERLENS_CACHE_DIR", str(tmp_path / "my cache"))
    with pytest.raises(ToolchainError, match="Set RATERLENS_CACHE_DIR to a path without spaces"):
        toolchain.ensure_redis_server()
    assert list(tmp_path.iterdir()) == []

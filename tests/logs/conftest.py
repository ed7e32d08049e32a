import pytest

from elastisim_py import read_workload


@pytest.fixture
def read(tmp_path):
    """Saves a text or bytes as a file, and reads its workload."""

    def read(content, name="log", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_workload(tmp_path / name, **options)

    return read

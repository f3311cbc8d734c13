import pytest

from tractable.data import delimited, load


@pytest.fixture(params=["small", "large"])
def read(request, tmp_path, monkeypatch):
    """Reads text as a CSV file, by the reader of small files and by that of large ones."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "LARGE_BYTES", 0)

    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return load(tmp_path / "t.csv", **options)

    return read

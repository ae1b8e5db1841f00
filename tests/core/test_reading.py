import pytest

from parsimo.core.reading import as_text

TEXTS = [
    "y=1\n",
    "t;µ\n°C;µm\n1,5;2\n",
    "x=1 °\n",
    "y=2\n€ ",
    "Größe;Maße\n1;2\n",
    "1.0 2.0\n" * 3000 + "°\n",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_text_is_read_as_it_was_written(encoding):
    for text in TEXTS:
        for padded in (text, text + " "):
            assert as_text(padded.encode(encoding)) == padded


@pytest.mark.parametrize("stray", [b"\x81", b"\xff\x00", b"\x00\x00\x00", b"\x81\x00\x90\x8d", b"\xe4"])
def test_stray_bytes_spoil_nothing_else(stray):
    assert as_text(b"step 1 " + stray + b"\ny = 2.5\n").endswith("\ny = 2.5\n")

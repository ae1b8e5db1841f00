import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pooch
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

import parsimo as ps
from parsimo.problems import cec2017_data


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Stands in for the organisers' repository, with a shift of 1 for F1 and of 2 for F4."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for number, shift in ((1, 1.0), (4, 2.0)):
            matrix_file = io.BytesIO()
            savemat(matrix_file, {"o": np.full((1, 100), shift)})
            zipped.writestr(f"{cec2017_data.ARCHIVE_FOLDER}/Function{number}.mat", matrix_file.getvalue())
    served = SimpleNamespace(body=archive.getvalue(), status=200, requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests += 1
            self.send_response(served.status)
            self.end_headers()
            self.wfile.write(served.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.delenv(cec2017_data.FOLDER_VARIABLE, raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / name)
        monkeypatch.setattr(cec2017_data, "URL", f"http://127.0.0.1:{http.server_port}/data.zip")
        monkeypatch.setattr(cec2017_data, "SHA256", hashlib.sha256(served.body).hexdigest())
        yield served
        http.shutdown()


def test_the_data_is_downloaded_once(server):
    assert ps.get_problem("cec2017-f1", 10).evaluate(np.full(10, 1)).F == 0
    assert ps.get_problem("cec2017-f4", 10).evaluate(np.full(10, 2)).F == 0
    assert server.requests == 1


@pytest.mark.parametrize(("part", "value"), [("status", 404), ("body", b"something else")])
def test_a_failed_download_names_the_other_ways(server, part, value):
    setattr(server, part, value)
    with pytest.raises(ps.InputError, match=r"(?s)Cannot download.*PARSIMO_CEC2017_DATA.*instance=1"):
        ps.get_problem("cec2017-f1")


@pytest.mark.parametrize("content", [None, b"", b"not a MATLAB file" * 20])
def test_a_wrong_folder_is_an_error_and_nothing_is_swapped_in(server, monkeypatch, tmp_path, content):
    monkeypatch.setenv(cec2017_data.FOLDER_VARIABLE, str(tmp_path))
    if content is not None:
        (tmp_path / "Function1.mat").write_bytes(content)
    with pytest.raises(ps.InputError, match=r"Cannot read .*Function1\.mat"):
        ps.get_problem("cec2017-f1")
    assert server.requests == 0


def test_generated_data_has_the_stated_ranges():
    shift, (first, second) = cec2017_data.generated(5, 40, 10, ["M1", "M2"], seed=3)
    assert 4 < abs(shift).max() <= 5
    assert_allclose(np.linalg.svdvals(first)[[0, -1]], [3, 1])
    assert_allclose(np.linalg.svdvals(second)[[0, -1]], [5, 1])

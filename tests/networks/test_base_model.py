"""Pinning a base model, against a hub on loopback."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from oblivia import InputError
from oblivia.models.kinds import kind_named, name_for
from oblivia.networks.pretrained.base_model import model_files

COMMIT = "ab" * 20
FILES = {"config.json": b"{}", "model.safetensors": b"weights", "pytorch_model.bin": b"a program"}
SCRIPT = """
import sys
from oblivia import InputError
from oblivia.networks.pretrained.base_model import BaseModel
for name in sys.argv[1:]:
    try:
        base = BaseModel.pinned(name)
        print(base.limit, sorted(path.name for path in base.folder().iterdir()))
    except InputError as error:
        print(error)
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        listed = {"id": "acme/tiny", "sha": COMMIT, "siblings": [{"rfilename": name} for name in FILES]}
        pages = {f"/acme/tiny/resolve/{COMMIT}/{name}": content for name, content in FILES.items()}
        page = (pages | {"/api/models/acme/tiny": json.dumps(listed).encode()}).get(self.path.split("?")[0])
        self.send_response(404 if page is None else 200)
        for header in {
            "Content-Length": len(page or b""),
            "X-Repo-Commit": COMMIT,
            "ETag": (page or b"").hex()[:20],
        }.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(page or b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.mark.slow
def test_a_download_is_pinned_and_serves_offline_and_each_failure_is_named(tmp_path):
    def run(*names, **more):
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path), **more}
        words = [sys.executable, "-c", SCRIPT, *names]
        own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        return subprocess.check_output(words, env=own | settings, text=True).splitlines()

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        found, unknown = run("acme/tiny", "acme/typo")
        hub.shutdown()
    assert f"acme/tiny, at revision {COMMIT}, is out of scope" in found
    assert found.endswith("['config.json', 'model.safetensors']")
    assert "gives no such model" in unknown
    again, missing = run("acme/tiny", "acme/other", HF_HUB_OFFLINE="1")
    assert again == found
    assert "is not downloaded" in missing


@pytest.mark.parametrize(
    ("files", "cause"),
    [(["config.json", "pytorch_model.bin"], "can run code"), (["model.safetensors"], "no config.json")],
)
def test_what_is_no_whole_model_is_refused(files, cause):
    with pytest.raises(InputError, match=cause):
        model_files("acme/tiny", files)


def test_a_factory_in_a_module_named_hf_stays_a_factory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hf.py").touch()
    (tmp_path / "tiny").mkdir()
    assert kind_named(name_for("hf:build", has_script=False)).description == "networks"
    assert name_for("hf:tiny", has_script=False) == f"hf:{tmp_path / 'tiny'}"
    with pytest.raises(InputError, match="neither a folder nor a name"):
        name_for("hf:./tiyn", has_script=False)

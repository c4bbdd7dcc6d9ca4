"""1,000 requests to three models, while the server and its worker get SIGKILL 100 times."""

import http.client
import re
import sys
import tempfile
import threading
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.desk.service import Client, Service, bearer, customers, identifiers
from oblivia import Desk, ObliviaWarning, RidgeSettings, Workspace, check_receipt
from oblivia.assets.model.exports.card import read_export

SCRIPT = (
    "import hashlib, os, pathlib; rows = pathlib.Path(os.environ['OBLIVIA_TRAIN']).read_bytes(); "
    "pathlib.Path(os.environ['OBLIVIA_MODEL']).write_text(hashlib.sha256(rows).hexdigest())"
)
MODELS = {
    "ridge": ("customer", {"ridge": RidgeSettings(random_features=128)}),
    "trees": ("email", {"model": "lightgbm", "shards": 2, "params": {"n_estimators": 20}}),
    "script": ("customer", {"retrain_command": [sys.executable, "-c", SCRIPT]}),
}
STRANGERS = 10
"""One request in so many is of someone whom no model holds."""
_ID = re.compile(rb"C7\d{6}|someone\.\d+\.x")
_SECONDS = {"intake": 0.04, "erasing": 1.0, "publishing": 0.03, "ending requests": 0.03}
"""For each stage, how long after its start a kill may come."""


class Sender(threading.Thread):
    """A ticket system. It sends a request again until it is accepted, and never after that."""

    def __init__(self, port, headers, numbers):
        super().__init__(daemon=True)
        self._port, self._headers, self._numbers = port, headers, numbers
        self.allowed, self.accepted = threading.Semaphore(0), []

    def run(self):
        for number in self._numbers:
            self.allowed.acquire()
            while self._send(number) not in (200, 202):
                time.sleep(0.01)
            self.accepted.append(number)

    def _send(self, number):
        try:
            with Client(self._port, self._headers) as client:
                return client.submit(number)
        except (OSError, http.client.HTTPException):
            return None


def stage_of(desk):
    """That of the batch that is running, if any."""
    if not (batch := next((one for one in desk.runs(limit=2) if one.status == "running"), None)):
        return None
    stages = [step.stage for step in batch.steps]
    return next((one for one in stages if one != "done"), "ending requests" if stages else "waiting")


def strike(desk, service, sender, count, draw):
    """Lets more requests go, and kills at a random point of their intake or of a batch. Returns where."""
    service.start()
    sender.allowed.release(count)
    aim = list(_SECONDS)[draw.integers(len(_SECONDS))]
    deadline = time.monotonic() + 120
    while aim != "intake" and (stage := stage_of(desk)) != aim and time.monotonic() < deadline:
        if stage is None:
            desk.queue_run()
        time.sleep(0.002)
    time.sleep(draw.uniform(0, _SECONDS[aim]))
    stage = "intake" if aim == "intake" else stage_of(desk) or "no batch"
    server, workers = [(True, True), (True, False), (False, True)][draw.integers(2 + (aim != "intake"))]
    return service.kill(server=server, workers=workers) and stage


def residue(folder, numbers):
    """The ids of those people that any file holds."""
    wanted = {text.partition("@")[0].encode() for number in numbers for text in identifiers(number).values()}
    return {
        found for path in folder.rglob("*") if path.is_file() for found in _ID.findall(path.read_bytes())
    } & wanted


def endure(folder, requests, kills):
    """Returns where the kills fell, and each check with what it found and whether that passes."""
    warnings.simplefilter("ignore", ObliviaWarning)
    draw, people = np.random.default_rng(0), 3 * requests + 200
    numbers = [
        int(one) + people * (place % STRANGERS == 0)
        for place, one in enumerate(draw.permutation(people)[:requests])
    ]
    desk = Desk.create(folder / "desk")

    def train(path, name, gone=()):
        id_name, options = MODELS[name]
        rows = customers(people, id_name)
        rows = rows[~rows.id.isin([identifiers(number)[id_name] for number in gone])]
        return Workspace.create(path, rows, label="churn", person="id", **options)

    workspaces = {name: train(folder / name, name) for name in MODELS}
    (folder / "served").mkdir()
    for name, workspace in workspaces.items():
        desk.link(workspace.path, id_name=MODELS[name][0], publish=folder / "served" / name)
    places, control = Counter(), 0
    with Service(desk, folder / "server.log", every=1) as service:
        (sender := Sender(service.port, bearer(desk, "intake"), numbers)).start()
        while places.total() < kills:
            places.update(filter(None, [strike(desk, service, sender, -(-requests // kills), draw)]))
            control = max(control, len(residue(desk.path, numbers)))
        service.start()
        sender.allowed.release(requests)
        deadline = time.monotonic() + 300
        while desk.counts().done < requests and time.monotonic() < deadline:
            time.sleep(0.2)
        left = len(residue(folder, numbers))
    done = [one for one in sender.accepted if desk.request(f"DSR-{one}").status == "done"]
    keys, held = [one.public_key for one in workspaces.values()], sum(number < people for number in numbers)
    valid = sum(
        {
            claim.standing
            for claim in check_receipt(
                desk.receipt(f"DSR-{one}", identifiers=identifiers(one)), key=keys
            ).claims
        }
        == {"erased" if one < people else "not-found"}
        for one in done
    )
    erasures = [[entry for entry in workspace.log() if entry.erasure] for workspace in workspaces.values()]
    answered = [(sum(e.batch_size for e in own), sum(e.erasure.people for e in own)) for own in erasures]
    verified = sum(
        workspace.scan().entries_verified == len(workspace.log()) for workspace in workspaces.values()
    )
    hashes = {name: workspace.status().model_sha256 for name, workspace in workspaces.items()}
    fresh = sum(
        train(folder / f"fresh-{name}", name, numbers).status().model_sha256 == hashes[name]
        for name in MODELS
    )
    served = sum(read_export(folder / "served" / name).model_sha256 == hashes[name] for name in MODELS)
    served *= sorted(path.name for path in (folder / "served").iterdir()) == sorted(MODELS)
    return places, [
        (
            "Every accepted request is done, with a valid receipt",
            f"{valid:,} of {requests:,}",
            valid == requests == desk.counts().done,
        ),
        (
            "Each model answered each person once",
            ", ".join(f"{count:,}" for count, _ in answered),
            answered == [(requests, held)] * 3,
        ),
        ("The ledgers verify", f"{verified} of 3", verified == 3),
        ("Each model equals a fresh `train`", f"{fresh} of 3", fresh == 3),
        ("Each is the one in service, and no other copy is left", f"{served} of 3", served == 3),
        (
            "No id is in any file or log",
            f"{left}, and up to {control} while requests were open",
            left == 0 < control,
        ),
    ]


def run(page):
    with tempfile.TemporaryDirectory() as folder:
        places, checks = endure(Path(folder), requests=1000, kills=100)
    page.detail.table(["The kills fell during", "Kills"], places.most_common())
    page.targets(*checks)

"""A provider who edits a proof and then signs it again with its own key."""

import json

import msgspec

from oblivia.core.hashing import sha256
from oblivia.core.records import to_json
from oblivia.ledger.envelope import Envelope
from oblivia.ledger.merkle import EMPTY_ROOT
from oblivia.proofs import folder
from oblivia.proofs.messages import MESSAGE, SignedDraw, hash_of
from oblivia.proofs.terms import Terms


class Forgery:
    """Edit `messages`, `terms` and `files`, which are plain values, and then `write`."""

    def __init__(self, proof, key):
        index, self.key = folder.read_index(proof), key
        self._signed = [(json.loads(envelope.content), envelope) for envelope in index.log]
        self.messages = [json.loads(envelope.content) for envelope in index.log]
        manifest = json.loads(index.manifest.content)
        self.terms, self.declared = manifest["terms"], {}
        self.files = {name: (proof / name).read_bytes() for name in manifest["files"]}

    def bodies(self, kind):
        return [message["body"] for message in self.messages if message["body"]["type"] == kind]

    def log_terms(self):
        """Pretend that the edited terms were logged from the start."""
        try:
            terms = msgspec.convert(self.terms, Terms)
        except msgspec.ValidationError:
            return
        for ingest in self.bodies("ingest"):
            ingest |= {
                "layout_sha256": sha256(to_json(terms.layout)),
                "recipe_sha256": sha256(to_json(terms.model)),
            }

    def write(self, out, *, answer=True):
        """With `answer`, the provider gives each changed commitment a nonce of its own."""
        out.mkdir()
        listed = {
            name: folder.File(size=len(content), sha256=sha256(content))
            for name, content in self.files.items()
        }
        for name, content in self.files.items():
            (out / name).write_bytes(content)
        for run in self.bodies("run")[-1:]:
            run["checkpoints_root"] = folder.checkpoints_root(listed)
            run["model_sha256"] = sha256(self.files.get(folder.MODEL, b""))
        log, head = [], EMPTY_ROOT
        for index, message in enumerate(self.messages):
            message = message | {"index": index, "previous": head}
            kept = next((envelope for plain, envelope in self._signed if plain == message), None)
            if not kept and answer and message["body"]["type"] == "nonce":
                message["body"] = {"type": "nonce", "draw": SignedDraw.make("nonce", head, self.key)}
            log.append(kept or Envelope.seal(MESSAGE, message, self.key))
            head = hash_of(log[-1])
        manifest = {"head": head, "terms": self.terms, "files": listed | self.declared}
        index = {"format": 1, "log": log, "manifest": Envelope.seal(folder.MANIFEST, manifest, self.key)}
        (out / folder.INDEX).write_bytes(to_json(index))
        return out

"""A provider and an auditor without a workspace, so that the provider can hand in any checkpoints."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from oblivia.core.hashing import digest, sha256
from oblivia.ledger.keys import PrivateKey, public_pem
from oblivia.networks.inputs import network_inputs
from oblivia.networks.weights import to_bytes
from oblivia.proofs.batches import RowBatches
from oblivia.proofs.folder import MODEL, Writer, checkpoint_name, checkpoints_root
from oblivia.proofs.leaves import Contents, OpenRows, leaf_of, roots_of, schema_of, seal_of
from oblivia.proofs.messages import Commitment, Log, Nonce, Run, SignedDraw
from oblivia.proofs.network import Setup
from oblivia.proofs.replay import preprocessing_hash
from oblivia.proofs.segments import weights_of
from oblivia.proofs.simulation.recording import ProviderJob
from oblivia.proofs.terms import RowLayout, Terms
from oblivia.store.spill import Spill
from oblivia.tables.arrow.arrays import keep, strings, table, take
from oblivia.tables.schema import x_column


class Exchange:
    """Everything up to the nonce. Keys, salts and times come from `seed`, so that figures repeat."""

    def __init__(self, x, y, forget, network, *, seed):
        self.key, auditor = (
            PrivateKey.from_private_bytes(digest(party, seed)) for party in ("provider", "auditor")
        )
        self.auditor = auditor.public_key()
        layout = RowLayout(shape=x.shape[1:], dtype=x.dtype.name)
        self.terms = Terms(layout=layout, model=network)
        rows = table({"label": strings(list(map(str, y))), "x": x_column(x)})
        contents = Contents.of(rows, layout)
        owners, salts = (
            [digest(purpose, seed, row) for row in range(len(y))] for purpose in ("owner", "salt")
        )
        sealed = list(zip(owners, map(seal_of, salts, contents.hashes()), strict=True))
        order = np.array(sorted(range(len(y)), key=lambda row: leaf_of(sealed[row])))
        self._rows, self._forget = take(rows, order), np.asarray(forget, bool)[order]
        self._removed = [sealed[row] for row in np.flatnonzero(forget)]

        retained, kept = keep(self._rows, ~self._forget), order[~self._forget]
        self._open = OpenRows(
            Contents.of(retained, layout), *([part[row] for row in kept] for part in (owners, salts))
        )
        spill = Spill(Path(tempfile.gettempdir()))
        batches = RowBatches(lambda: [retained], len(kept), held_bytes=0)
        self.setup, self._roots = Setup.of(batches, self.terms, spill), roots_of(self._open.sealed, spill)
        self._log = Log([], [])
        self._append(self._log, self.terms.ingest(roots_of(sealed, spill)))
        self._append(self._log, Commitment(roots=self._roots, environment=self.terms.environment()))
        self._append(self._log, Nonce(draw=SignedDraw.make("nonce", self._log.head, auditor)))
        self.seed = self._log.seed

    def task(self):
        """The same job as the simulated providers see it, with the erased rows still at hand."""
        encoder, network = self.setup.encoder, self.terms.model
        arrays = (
            network_inputs(self._rows, schema_of(self.terms.layout), encoder),
            encoder.labels(self._rows),
            self._forget,
        )
        return ProviderJob(
            self.setup.built_in, network.recipe, *map(torch.tensor, arrays), self.seed, network.segments
        )

    def deliver(self, checkpoints, folder):
        """Sign and write a proof, with both public keys beside it."""
        folder.mkdir()
        writer, log = Writer(folder), Log(list(self._log.envelopes), list(self._log.messages))
        for number, state in enumerate(checkpoints):
            writer.put(checkpoint_name(number), to_bytes(state))
        writer.put(MODEL, model := to_bytes(weights_of(state)))
        writer.put_rows([self._open.to_bytes()], self._removed)
        run = Run(
            roots=self._roots,
            preprocessing_sha256=preprocessing_hash(self.setup.encoder),
            checkpoints_root=checkpoints_root(writer.files),
            model_sha256=sha256(model),
        )
        self._append(log, run)
        writer.finish(log, self.terms, self.key)
        (folder.parent / "provider.pem").write_bytes(public_pem(self.key.public_key()))
        (folder.parent / "auditor.pem").write_bytes(public_pem(self.auditor))
        return folder

    def _append(self, log, body):
        log.append(body, log_id=sha256(b"exchange"), key=self.key, time="2026-01-01T00:00:00+00:00")

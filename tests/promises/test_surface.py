"""No public name, argument, flag or JSON key ever disappears. OBLIVIA_RECORD=1 records the new ones."""

import os
from pathlib import Path

import numpy as np
import pytest

from tests.indexes.chroma_stores import build, tickets
from tests.promises.surface import commands, flag_lines, key_lines, python_lines
from tests.support import make_rows, write_csv

RECORD = Path(__file__).parent / "surface.txt"

# In order, on the stored files, each with its exit code.
SESSION = """
0 train: rows.csv -w new --label outcome --person id --ignore visit --random-features 8
0 add: more.csv -w new
0 retrain: -w new
0 status: -w new
0 predict: rows.csv -w workspace -o predictions.csv
0 export: -w workspace -o out
0 request add: -w workspace --person P00005 P00006
0 request extend: -w workspace --person P00005 --reason x
0 request refuse: -w workspace --person P00006 --reason x
0 request list: -w workspace
0 forget: -w workspace --pending --dry-run
0 forget: -w workspace --pending
0 forget: -w workspace -w new --person P00009
2 forget: -w workspace --person nobody
0 filter: rows.csv -w workspace -o filtered.csv
0 log: -w workspace
0 log: -w workspace --head new.json --since head.json
0 report: -w workspace
3 scan: -w workspace rows.csv
0 restore: -w workspace --ledger ledger.json
0 trust: -w workspace
0 receipt show: -w workspace --person P00003
0 receipt show: -w workspace --person P00003 -o again.json
0 receipt check: receipt.json --key workspace/public.pem
0 receipt heads: head.json new.json --key workspace/public.pem
4 audit: --scores scores.csv
0 proof verify: proof --key proof.pem --tolerance 0.01
0 proof keygen: -o auditor.pem
0 train: rows.csv -w provable --label outcome --person id --ignore visit --random-features 8 --provable
0 proof commit: -w provable --person P00003 -o commitment.json
0 proof nonce: commitment.json --key provable/public.pem --auditor-key auditor.pem -o nonce.json
0 proof retrain: -w provable --nonce nonce.json -o audited
0 proof log: -w provable -o proof-log.json
0 proof compare: commitment.json proof-log.json --key provable/public.pem
0 censor table: more.csv --sensitive town --label outcome --ignore id visit --settings 1 --steps 5 -o censor
0 censor text: pictures -o textless
0 censor apply: table-censor rows.csv -o applied.csv
0 censor apply: picture-censor pictures -o applied
0 agent train: -w river --env riverswim --episodes 8 --blocks 2
0 agent forget: -w agent --person 5
0 agent policy: -w agent
0 agent evaluate: -w agent
0 train: more.csv -w shop --task recommendation --person id --item town
0 recommend: -w shop --person P00100
0 index attach: -w index --store chroma:chroma --collection tickets --person customer
0 forget: -w index --person C0003
0 bench: more.csv --label outcome --ignore id visit --epochs 1 --seeds 1 --request random --method finetune
"""


def assert_kept(kind, lines):
    lines, recorded = set(lines), set(RECORD.read_text("utf-8").splitlines())
    if os.environ.get("OBLIVIA_RECORD"):
        recorded |= lines
        RECORD.write_text("\n".join(sorted(recorded)) + "\n", "utf-8")
    promised = {line for line in recorded if line.startswith(kind)}
    # An argument may become optional, but not the reverse.
    assert sorted(promised - lines - {line.removesuffix(" optional") for line in lines}) == []
    assert sorted(lines - promised) == [], "These are new. Record them with OBLIVIA_RECORD=1."


@pytest.mark.usefixtures("stored")
def test_the_surface_only_grows(cli):
    write_csv(Path("more.csv"), make_rows(200, start=100))
    build(Path("chroma").absolute(), tickets())
    logits = np.random.default_rng(0).normal(size=90)
    sets = ("forgotten", "member", "unseen")
    scores = [{"set": sets[n % 3], "label": n % 2, "logit_0": 0, "logit_1": z} for n, z in enumerate(logits)]
    write_csv(Path("scores.csv"), scores)
    keys = []
    for line in SESSION.strip().splitlines():
        command, arguments = line[2:].split(":", 1)
        result = cli(*command.split(), *arguments.split(), "--json", code=int(line[0]))
        keys += key_lines(command, result.json)
    assert_kept("json", keys)
    assert_kept("python", python_lines())
    assert_kept("command", flag_lines())


def test_a_line_that_disappears_is_noticed(monkeypatch):
    monkeypatch.delenv("OBLIVIA_RECORD", raising=False)
    with pytest.raises(AssertionError, match="--dry-run"):
        assert_kept("command", (line for line in flag_lines() if line != "command forget --dry-run"))


def test_every_help_has_an_example(cli):
    for words in (words for words, command in commands() if command.default_command):
        usage, _, rest = cli(*words, "--help").out.partition("\n")
        assert usage.startswith("Usage")
        assert f" oblivia {' '.join(words)} " in rest

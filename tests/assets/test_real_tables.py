"""The main jobs on real tables."""

import gzip
import random

import pandas as pd
import pytest

from examples.churn import three_months
from oblivia.models.script import learner as script

DIABETES = ("--label", "readmitted", "--person", "patient_nbr", "--ignore", "encounter_id")


def test_forty_patients_leave_the_readmission_model_bit_for_bit(real_data, tmp_path, cli):
    data = real_data / "diabetic_data.csv.gz"
    header, *stays = gzip.decompress(data.read_bytes()).decode().splitlines()
    random.Random(0).shuffle(stays)
    patients = {stay.split(",")[1] for stay in stays[:40]}
    (tmp_path / "requests.txt").write_text("\n".join(patients))
    (tmp_path / "never.csv").write_text(
        "\n".join([header, *(s for s in stays if s.split(",")[1] not in patients)])
    )

    trained = cli("train", data, "-w", tmp_path / "ws", *DIABETES, "--json").json
    outcome = cli("forget", "-w", tmp_path / "ws", "--from", tmp_path / "requests.txt", "--json").json
    never = cli("train", tmp_path / "never.csv", "-w", tmp_path / "never", *DIABETES, "--json").json

    assert (trained["rows"], trained["people"]) == (101_766, 71_518)
    assert (outcome["people"], outcome["method"]) == (40, "downdate")
    assert outcome["model_sha256"] == never["model_sha256"] != trained["model_sha256"]
    assert outcome["heldout_accuracy"] >= 0.57
    cli("receipt", "check", outcome["receipt"], "--key", trained["public_key"])


@pytest.mark.long
def test_three_months_in_which_no_erased_customer_reaches_a_script(real_data, tmp_path, monkeypatch, capsys):
    calls, given, run = pd.read_csv(real_data / "bank.csv", sep=";"), [], script.run_command

    def watched(command, folder, variables, timeout):
        if "OBLIVIA_TRAIN" in variables:
            rows = pd.read_parquet(variables["OBLIVIA_TRAIN"])
            seen = calls.reset_index().merge(rows.astype(calls.dtypes))["index"]
            given.append([seen.between(start, start + 19).any() for start in (2000, 3000)])
        return run(command, folder, variables, timeout)

    monkeypatch.setattr(script, "run_command", watched)
    three_months.main(real_data / "bank.csv", tmp_path)

    # Two scripts: train; January's request and the next export; February's request and the next export.
    assert given == [[True, True]] * 2 + [[False, True]] * 4 + [[False, False]] * 4
    out = capsys.readouterr().out
    assert "churn: left out 40 erased customers" in out
    assert "erased, erased, not-found" in out

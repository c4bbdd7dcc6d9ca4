import csv
import gzip
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oblivia.agents import LogSettings, OfflineAgent, evaluate, make_environment
from oblivia.agents.logs import COLUMNS
from oblivia.agents.storage import from_files, to_files
from oblivia.core.errors import InputError, ObliviaWarning
from tests.agents.problems import write_log

CLEAN = [
    ("ann", 1, 0, 0, 1, 0.25, 1),
    ("ann", 1, 1, 1, 0, 1, 0),
    ("bob", 1, 0, 0, 0, 0.5, 0),
    ("bob", 1, 1, 0, 1, 0.75, 1),
]


def random_rows(random, people):
    """Each person has their own sizes, so that erasing one can shrink the problem."""
    for person in people:
        for episode in range(random.integers(1, 4)):
            length, size = random.integers(1, 5, 2)
            states = random.integers(size, size=length + 1)
            for step in range(length):
                ends = int(step == length - 1 and random.random() < 0.5)
                yield (
                    person,
                    episode,
                    step,
                    states[step],
                    random.integers(size),
                    random.random(),
                    states[step + 1],
                    ends,
                )


@given(st.integers(0, 999), st.booleans())
def test_forgetting_gives_the_bytes_of_a_log_that_never_held_the_person(tmp_path_factory, seed, per_step):
    random, folder, header = (
        np.random.default_rng(seed),
        tmp_path_factory.mktemp("logs"),
        (*COLUMNS, "terminated"),
    )
    rows = list(random_rows(random, ["007", "7", "ann", "bob"]))
    rest = [rows[index] for index in random.permutation(len(rows)) if rows[index][0] not in ("7", "bob")]
    erased, fresh = (
        OfflineAgent(write_log(folder / "log.csv", part, header), LogSettings(per_step=per_step))
        for part in (rows, rest)
    )
    erased.forget(["bob"])
    erased.forget(["7"])
    assert np.array_equal(erased.sums(), fresh.sums())
    assert np.array_equal(erased.policy(), fresh.policy())
    assert to_files(erased) == to_files(fresh)


def test_the_sums_and_the_policy_of_a_small_log_are_those_worked_out_on_paper(tmp_path):
    agent = OfflineAgent(write_log(tmp_path / "log.csv", CLEAN))
    # To state 0, to state 1, to the end, visits, rewards.
    assert agent.sums().tolist() == [
        [[[1, 0, 0, 1, 0.5], [0, 2, 0, 2, 1]], [[1, 0, 0, 1, 1], [0, 0, 0, 0, 0]]]
    ]
    assert agent.policy().tolist() == [[1, 0], [0, 0]]
    assert (evaluate(agent).value, evaluate(agent).mean_return) == (1.5, 1.25)
    assert agent.forget(["ann"]).episodes == 1
    assert agent.policy().tolist() == [[0, 0], [1, 0]]


def test_a_random_log_of_the_recommender_gives_a_good_policy(tmp_path):
    mdp, random = make_environment("recommender", horizon=4), np.random.default_rng(0)
    rows = []
    for person in range(300):
        played = mdp.play(random.integers(5, size=(4, 10)), random.integers(2**63, size=5, dtype=np.uint64))
        for episode, step in np.ndindex(5, 4):
            state, after = played.states[episode, step : step + 2]
            rows.append(
                (
                    person,
                    episode,
                    step,
                    state,
                    played.actions[episode, step],
                    played.rewards[episode, step],
                    after,
                )
            )
    result = evaluate(OfflineAgent(write_log(tmp_path / "log.csv", rows)), mdp)
    assert result.gap < 0.1 * (result.optimal_value - result.random_value)


def test_everyone_can_be_erased(tmp_path):
    agent = OfflineAgent(write_log(tmp_path / "log.csv", CLEAN))
    agent.forget(["ann", "bob"])
    agent = from_files(to_files(agent).__getitem__)
    assert (agent.episodes, agent.sums().any(), agent.policy().tolist()) == (0, False, [[0]])


def test_a_log_as_a_spreadsheet_saves_it_gives_the_same_agent(tmp_path):
    lines = [" Person ;Episode;STEP;State;Action;Reward;Next_State"]
    lines += [
        ";".join(map(str, (*row[:2], row[2] + 1, *row[3:]))).replace(".", ",") for row in reversed(CLEAN)
    ]
    (tmp_path / "saved.csv").write_text("\r\n".join(lines) + "\r\n\r\n", encoding="utf-8-sig")
    clean = OfflineAgent(write_log(tmp_path / "log.csv", CLEAN))
    assert to_files(OfflineAgent(tmp_path / "saved.csv")) == to_files(clean)


@pytest.mark.parametrize(
    ("row", "declared", "cause"),
    [
        (("bob", 1, 3, 1, 0, 0, 0), {}, "Step 2 of episode '1' of person 'bob' is missing"),
        (("cy", 1, 1, 1, 0, 0, 0), {}, "Step 0 of episode '1' of person 'cy' is missing"),
        (("bob", 1, 1, 1, 0, 0, 0), {}, "appears twice"),
        (("bob", 1, 2, 1, 0, 0, 0), {"horizon": 2}, "longer than the horizon, 2"),
        (("cy", 1, 0, 0, 0, 1.5, 0), {}, "1.5 is outside the declared range"),
        (("cy", 1, 0, 0, 0, "", 0), {}, "row 5 of the log has the reward ''"),
        (("cy", 1, 0, 0.37, 0, 0, 0), {}, "state '0.37'.*continuous"),
        (("cy", 1, 0, 0, "buy", 0, 0), {}, "action 'buy'"),
        (("cy", 1, 0, 0, 0, 0, -1), {}, "next_state '-1'"),
        (("cy", 1, 0, 60_000, 0, 0, 0), {}, "GB of memory.*without gaps"),
        (("cy", 1, 0, 2, 0, 0, 0), {"states": 2}, "the log needs 3"),
        (("", 1, 0, 0, 0, 0, 0), {}, "person"),
    ],
)
def test_a_bad_log_is_refused_with_the_cause(tmp_path, row, declared, cause):
    with warnings.catch_warnings(action="ignore"), pytest.raises(InputError, match=cause):
        OfflineAgent(write_log(tmp_path / "log.csv", [*CLEAN, row]), LogSettings(**declared))


def test_a_short_episode_counts_as_cut_off_unless_it_is_marked_as_ended(tmp_path):
    rows = [*CLEAN, ("cy", 1, 0, 1, 1, 0, 0)]
    with pytest.warns(ObliviaWarning, match="stop short"):
        assert OfflineAgent(write_log(tmp_path / "log.csv", rows)).sums()[0, 1, 1].tolist() == [1, 0, 0, 1, 0]
    marked = [(*row, "FALSE") for row in CLEAN] + [("cy", 1, 0, 1, 1, 0, "", "TRUE")]
    agent = OfflineAgent(write_log(tmp_path / "log.csv", marked, (*COLUMNS, "Terminated")))
    assert agent.sums()[0, 1, 1].tolist() == [0, 0, 1, 1, 0]


@pytest.mark.real_data
def test_the_real_one_step_log_forgets_exactly(real_data, tmp_path, cli):
    with gzip.open(real_data / "obd_random_men.csv.gz", "rt") as file:
        shown = [
            (row[""], int(row["position"]) - 1, row["item_id"], row["click"]) for row in csv.DictReader(file)
        ]
    rows = [(number, 1, 0, position, item, click, position) for number, position, item, click in shown]
    clickers = [row[0] for row in rows if row[5] == "1"][::2]
    for name, part in (("all", rows), ("rest", [row for row in rows if row[0] not in clickers])):
        cli("agent", "train", "-w", tmp_path / name, "--log", write_log(tmp_path / f"{name}.csv", part))
    before = cli("agent", "policy", "-w", tmp_path / "all", "--json").json
    assert (
        cli("agent", "forget", "-w", tmp_path / "all", "--person", *clickers, "--json").json["people"] == 23
    )
    erased, fresh = (cli("agent", "policy", "-w", tmp_path / name, "--json").json for name in ("all", "rest"))
    assert erased == fresh != before
    stored = (next((tmp_path / name).rglob("*tables.safetensors")).read_bytes() for name in ("all", "rest"))
    assert len(set(stored)) == 1

"""The commands that `workspace.growth` times, and what the job of each must grow with."""

import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.workspace import growth_inputs as inputs
from benchmarks.workspace.growth_inputs import AXES, Size, people
from oblivia import Desk, ObliviaWarning, Workspace

_VERDICTS = (0, 3, 4)


@dataclass(frozen=True)
class Step:
    """One command line, in which IDS stands for the ids, ONE for the first, and ROWS for the rows."""

    name: str
    arguments: str
    grows_with: str = ""
    """The axes in which the job itself is linear. It is constant in the others."""
    undone: bool = False
    """Whether the next step starts from the state before this one."""
    codes: tuple[int, ...] = (0,)
    stdin: str = ""

    @property
    def line(self) -> str:
        return f"{self.name} {self.arguments}"

    def words(self, size: Size) -> list[str]:
        stand_ins = {"IDS": people(size.ids), "ONE": people(1), "ROWS": [str(size.rows)]}
        return [value for word in self.line.split() for value in stand_ins.get(word, [word])]


@dataclass(frozen=True)
class Story:
    """Commands that run in order in one folder. A function among them prepares the next, and is not timed."""

    title: str
    axes: tuple[str, ...]
    write_inputs: Callable[[Path, Size], None]
    steps: tuple[Step | Callable[[Size], object], ...]


def _answer_requests(size: Size) -> None:
    """Further people arrive, ask in tens and are erased in hundreds, which leaves the rows as they were."""
    workspace, askers = Workspace("ws"), people(size.requests, "r")
    with warnings.catch_warnings(action="ignore", category=ObliviaWarning):
        workspace.add(inputs.table(size, size.requests, "r"))
        for done in range(10, size.requests + 1, 10):
            workspace.add_requests(askers[done - 10 : done])
            if done % 100 == 0 or done == size.requests:
                workspace.forget(pending=True)


def _back_up(_: Size) -> None:
    shutil.copytree("ws", "backup")


def _train_untimed(_: Size) -> None:
    with warnings.catch_warnings(action="ignore", category=ObliviaWarning):
        Workspace.create("ws", "../rows.csv", label="y", person="person")


def _submit_to_desk(size: Size) -> None:
    desk = Desk("desk")
    for number, person in enumerate(people(size.ids)):
        desk.submit(f"DSR-{number}", person=person)


def _train_by_script(_: Size) -> None:
    command = ["sh", "-c", 'cksum < "$OBLIVIA_TRAIN" > "$OBLIVIA_MODEL"']
    with warnings.catch_warnings(action="ignore", category=ObliviaWarning):
        Workspace.create("script", "../rows.csv", label="y", person="person", retrain_command=command)


def _copy_store(_: Size) -> None:
    shutil.copytree("../chroma", "chroma")


def _predict_probes(_: Size) -> None:
    Workspace("ws").classifier().write_predictions("kit/probes.csv", Path("after.csv"))


_DATA = "../rows.csv --label y --person person"
_TABLE = "rows columns classes"
_KEY = "--key ws/public.pem"
_AUDITOR = f"{_KEY} --auditor-key auditor.pem"
# The register, the ledger and the list of barred people hold the earlier requests and those of this story.
_HISTORY = "ids requests"

# Hundreds of people lie in every part and move the preprocessing, so erasing them is a refit.
RIDGE = Story(
    "`ridge`",
    AXES,
    inputs.tables,
    (
        Step("train", f"{_DATA} -w ws", _TABLE),
        _answer_requests,
        Step("predict", "../rows.csv -w ws -o out.csv", _TABLE, undone=True),
        Step("add", "../new.csv -w ws", _TABLE, undone=True),
        Step("add --replace", "../rows.csv -w ws", _TABLE, undone=True),
        Step("retrain", "-w ws", _TABLE, undone=True),
        Step("export", "-w ws -o model", "columns classes"),
        Step("trust", "-w ws"),
        Step("log --head", "first.json -w ws", "requests"),
        _back_up,
        Step("forget --person ONE", "-w ws", "columns classes", undone=True),
        Step("forget --person IDS", "-w ws", f"{_TABLE} ids", undone=True),
        Step("forget --from", "../ids.txt -w ws", f"{_TABLE} ids", undone=True),
        Step("forget --where", "x0=high -w ws", _TABLE, undone=True),
        Step("request add", "-w ws --person IDS", "ids"),
        Step("request list", "-w ws", _HISTORY),
        Step("request amend", "-w ws --person ONE --regime ccpa", _HISTORY, undone=True),
        Step("request extend", "-w ws --person IDS --reason Checking", "ids", undone=True),
        Step("request refuse", "-w ws --person IDS --reason Hold", "ids", undone=True),
        Step("forget --pending", "-w ws", f"{_TABLE} ids"),
        Step("status", "-w ws", f"columns classes {_HISTORY}"),
        Step("unbar", "-w ws --person IDS", _HISTORY, undone=True),
        Step("filter", "../rows.csv -w ws -o out.csv", "rows columns", undone=True),
        Step("scan", "../rows.csv -w ws", f"{_TABLE} {_HISTORY}", codes=(3,)),
        Step("report", "-w ws -o report.html --register register.csv", f"classes {_HISTORY}"),
        Step("log", "-w ws", _HISTORY),
        Step("log --export", "ledger.json -w ws", _HISTORY),
        Step("log --since", "first.json --head last.json -w ws", _HISTORY),
        Step("receipt heads", f"first.json last.json {_KEY}"),
        Step("receipt show", "-w ws --person ONE -o receipt.json", _HISTORY),
        Step("receipt check", f"receipt.json {_KEY}"),
        Step("receipt checker", f"{_KEY} -o check.html"),
        Step("restore", "-w backup --ledger ledger.json", f"{_TABLE} {_HISTORY}"),
    ),
)

WIDE = Story(
    "One row, with 5 times the columns",
    ("columns",),
    inputs.wide_tables,
    (
        _train_untimed,
        Step("predict", "../one.csv -w ws -o out.csv", "columns"),
        Step("filter", "../one.csv -w ws -o copy.csv", "columns"),
    ),
)

NETWORK = Story(
    "`mlp`, on half the rows",
    ("rows", "columns", "ids", "classes"),
    inputs.half_tables,
    (
        Step("train --model mlp", f"{_DATA} -w net --epochs 2", _TABLE),
        Step("predict", "../rows.csv -w net -o out.csv", _TABLE, undone=True),
        Step("forget --method retrain", "-w net --person IDS", f"{_TABLE} ids", undone=True),
        Step("forget --method scout", "-w net --person IDS --accept", f"{_TABLE} ids", undone=True),
        Step("train --provable", f"{_DATA} -w ws --model mlp --epochs 2", _TABLE),
        Step("proof keygen", "-o auditor.pem"),
        Step("proof commit", "-w ws --person IDS -o commitment.json", "rows columns ids"),
        Step("proof nonce", f"commitment.json {_AUDITOR} -o nonce.json"),
        Step("proof retrain", "-w ws --nonce nonce.json -o proof", f"{_TABLE} ids"),
        Step("proof challenge", f"proof {_AUDITOR} --checks 1 -o challenge.json"),
        Step("proof verify", f"proof {_KEY} --auditor auditor.public.pem", _TABLE),
        Step("proof log", "-w ws -o log.json"),
        Step("proof compare", f"commitment.json log.json {_KEY}"),
    ),
)

STUDIES = Story(
    "On a tenth of the rows",
    ("rows", "columns", "classes"),
    inputs.small_tables,
    (
        Step("bench", f"{_DATA} --rows ROWS --epochs 2 --seeds 1 --method finetune --request random", _TABLE),
        Step("proof trial", f"{_DATA} --rows ROWS --epochs 2 --providers honest", _TABLE),
        _train_untimed,
        Step(
            "proof mark", "../mine.csv --fresh ../new.csv --label y --person person --seed 1 -o kit", _TABLE
        ),
        _predict_probes,
        _train_by_script,
        Step("configure", "-w script --timeout 60", "columns classes", undone=True),
        Step("proof canary", "kit --after after.csv", "columns classes", codes=_VERDICTS),
        Step("censor table", f"{_DATA} --sensitive x0 --settings 1 --steps 50 -o censor", _TABLE),
        Step("censor apply", "censor ../rows.csv -o codes.csv", _TABLE),
    ),
)

AUDIT = Story(
    "Scores",
    ("rows", "classes"),
    inputs.scores,
    (Step("audit", "--scores ../new.csv --original ../old.csv", "rows classes", codes=_VERDICTS),),
)

PICTURES = Story(
    "A picture for 250 rows",
    ("rows",),
    inputs.pictures,
    (
        Step("censor images", "--marked ../marked --clean ../clean --steps 10 -o remover", "rows"),
        Step("censor apply", "remover ../marked -o public", "rows"),
        Step("censor text", "../marked -o shareable", "rows"),
    ),
)

RECOMMENDER = Story(
    "`ease`, with 101 items",
    ("rows",),
    inputs.orders,
    (
        Step("train --task recommendation", "../orders.csv -w ws --person person --item item", "rows"),
        Step("recommend", "-w ws --person ONE"),
        Step("predict", "../orders.csv -w ws -o out.csv", "rows"),
        Step("forget --person ONE", "-w ws"),
    ),
)

LANGUAGE = Story(
    "A tiny language model, with a text for 25 rows",
    ("rows",),
    inputs.texts,
    (
        Step(
            "train --task language",
            "../texts.csv -w ws --model hf:../tiny --text text --person person",
            "rows",
        ),
        Step("generate", "-w ws --prompt Dear"),
        Step("forget --containing", "urgent -w ws", "rows"),
    ),
)

AGENT = Story(
    "An episode a row",
    ("rows", "ids"),
    inputs.episodes,
    (
        Step("agent train --env", "riverswim -w river --episodes ROWS --people ../people.txt", "rows"),
        Step("agent forget -w river", "--person IDS", "rows ids"),
        Step("agent policy", "-w river"),
        Step("agent evaluate", "-w river", "rows"),
        Step("agent train --log", "../log.csv -w shop", "rows"),
        Step("agent forget -w shop", "--person IDS", "rows ids"),
    ),
)

INDEX = Story(
    "A Chroma index, with a vector for 10 rows",
    ("rows", "ids"),
    inputs.vectors,
    (
        _copy_store,
        Step("index attach", "-w ws --store chroma:chroma --collection tickets --person customer", "rows"),
        Step("forget -w ws", "--person IDS", "rows ids"),
    ),
)

# No request ends while the callback is there, so it is never called.
DESK = Story(
    "A desk",
    ("rows", "ids"),
    inputs.tables,
    (
        _train_untimed,
        Step("desk init", "desk"),
        Step("desk link", "desk -w ws"),
        Step("desk token", "desk --role intake --name tickets"),
        Step("desk user", "desk maria --role officer", stdin="a long password"),
        _submit_to_desk,
        Step("desk run", "desk", "rows ids"),
        Step("desk callback", "desk https://tickets.example.org/hook", undone=True),
        Step("desk list", "desk"),
        Step("desk log", "desk"),
        Step("desk revoke", "desk tickets"),
        Step("desk unlink", "desk ws"),
    ),
)

STORIES = (RIDGE, WIDE, NETWORK, STUDIES, AUDIT, PICTURES, RECOMMENDER, LANGUAGE, AGENT, INDEX, DESK)

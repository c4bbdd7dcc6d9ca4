"""Messages are written with flags and commands. A caller in Python is told the arguments and calls."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

_at_command_line = ContextVar("at_command_line", default=False)

_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_WORD = r"(?!(?:is|or|and)\b)[a-z][\w./-]*\w"
_PLACEHOLDER = r"[A-Z][A-Z_]*(?:[:= ][A-Z][A-Z_]+)?\b"
_SHELL_WORD = r"""(?:'[^']*'|"'"|[\w@%+=:,./-])+"""
_BY_WORDS = rf"oblivia forget(?: --containing {_SHELL_WORD})+(?=`)"
_COLUMN_TYPE = r"""(?:'(?:[^']|'"'"')*=[a-z]+'|[^\s']*=[a-z]+)"""


class Argument(NamedTuple):
    """A flag in Python.

    Attributes:
        values: A pattern for the words after the flag that are its value, and not the sentence going on.
        fixed: The value for which a flag that takes none stands.
        within: The class of options that takes the argument, if the call itself does not.
    """

    name: str
    values: str = ""
    fixed: str = ""
    within: str = ""


def _same(names: str, values: str = "", *, fixed: str = "", within: str = "") -> dict[str, Argument]:
    return {f"--{name}": Argument(name.replace("-", "_"), values, fixed, within) for name in names.split()}


FLAGS = {
    **_same("base-weights classes group heldout id-kind ignore label path-column person picture-size"),
    **_same("retrain-command score-command seed shards signing-key timeout weights"),
    **_same("heldout-from heldout-share prompt row-weight temperature text max-tokens"),
    **_same("task", "classification|regression|recommendation|language|none"),
    **_same("anonymous", "skip"),
    **_same("item items"),
    "--param": Argument("params"),
    **_same("new-id received regime"),
    **_same("containing data exclude prove reason ticket where"),
    **_same("actions blocks bonus-scale episodes horizon max-gigabytes plot reward-range rho states"),
    **_same("grow max-leakage megapixels sensitive settings steps t working-size"),
    **_same("alpha auditor challenge checks factory probes rows since spot target tolerance"),
    **_same("accept confirm drop-rows full lossless pending per-step provable replace", fixed="True"),
    **_same("fill-spared pass-heldout pass-ids", fixed="True"),
    **_same("device embed method mode model", _WORD),
    **_same("missing", "error|record"),
    **_same("require", "exact|forgotten"),
    **_same("twins", "erase|distinct"),
    **_same("date-order", "dmy|mdy|ymd", within="ReadOptions"),
    **_same("encoding", _WORD, within="ReadOptions"),
    **_same("escape", "backslash|quote", within="ReadOptions"),
    **_same("decimal latest-year separator sheet", within="ReadOptions"),
    **_same("batch-size epochs learning-rate momentum optimiser weight-decay", within="Recipe"),
    **_same("penalty random-features", within="RidgeSettings"),
    **_same("jobs scheduler", within="Workers"),
    **_same("every host id-name name port publish publish-command publish-mlflow"),
    **_same("collection start-command stop-command store"),
    "--class": Argument("label"),
    "--env": Argument("environment"),
    "--no-header": Argument("header", fixed="False", within="ReadOptions"),
    "--noise-free": Argument("rho", fixed="None"),
    "--shadow": Argument("shadows"),
    "--type": Argument("types", _COLUMN_TYPE),
}

# Commands, and the places where a flag means something other than it does in FLAGS.
PHRASES = {
    "oblivia add": "add()",
    "`oblivia agent`": "`AgentWorkspace`",
    "oblivia agent train": "make_environment()",
    "oblivia censor": "censor_table()` or `censor_images()",
    "oblivia configure": "configure()",
    "oblivia desk init": "Desk.create()",
    "`oblivia desk list`": "`Desk.accounts`",
    "oblivia forget": "forget()",
    "oblivia forget --person": "forget(people=...)",
    "forget --person ID --twins distinct": "forget(people=[ID], twins='distinct')",
    "oblivia index attach": "IndexWorkspace.attach()",
    "oblivia proof commit": "commit_proof()",
    "oblivia proof retrain": "answer_nonce()",
    "`receipt check`": "`check_receipt()`",
    "oblivia proof verify --since": "verify(since=...)",
    "oblivia receipt show": "receipt()",
    "oblivia request add": "add_requests()",
    "oblivia request list": "requests()",
    "oblivia request refuse": "refuse_requests()",
    "oblivia restore": "restore()",
    "oblivia retrain": "retrain()",
    "oblivia scan": "scan()",
    "oblivia trust -w": "trust() on",
    "`oblivia unbar`": "`Workspace.unbar`",
    "`receipt show`": "`receipt()`",
    "forget --pending": "forget(pending=True)",
    "forget --person": "forget(people=...)",
    "forget --person ID": "forget(people=[ID])",
    "forget --person ID --twins erase": "forget(people=[ID], twins='erase')",
    "`train` or `add --replace`": "`create()` or `add(replace=True)`",
    "train --provable": "create(provable=True)",
    "--person, --from": "`people`",
    "--person ID, or --from FILE": "people=[ID], or people=read_ids(FILE)",
    "Name them with --person": "Name them with `people`",
    "Use --person": "Use `people`",
    "its URL, sqlite:///FILE, with --query SQL": "Database('sqlite:///FILE', query)",
    "--where COL=VALUE": "where=(COL, VALUE)",
    "--sensitive COLUMN=VALUE": "sensitive='COLUMN=VALUE'",
    "--reward-range LOW HIGH": "reward_range=(LOW, HIGH)",
    "--accept (accept=True)": "accept=True",
    "--env or, in Python, pass it as `environment`": "`environment`",
    "Give one with --log": "Give one to `OfflineAgent`",
    "Name another --sheet": "Name another `sheet`",
    "Leave out --sheet": "Leave out `sheet`",
}


def _pattern() -> str:
    phrases = "|".join(map(re.escape, sorted(PHRASES, key=len, reverse=True)))
    return (
        rf"(?<![\w\\])b?(?:{_QUOTED})"
        # Paths are not quoted. A word with a slash just before, or a file's name just after, marks one.
        r"|/\S*[^\s.,:;)] --[\w-]+"
        rf"|(?<![^\s(`])(?:(?P<words>{_BY_WORDS})|(?P<phrase>{phrases})|(?P<flag>--[a-z][a-z-]*))"
        r"(?![\w/\\=-]|\.\w)"
    )


@contextmanager
def command_line() -> Iterator[None]:
    """Within this, messages keep their flags."""
    token = _at_command_line.set(True)
    try:
        yield
    finally:
        _at_command_line.reset(token)


def spelt(message: str) -> str:
    """A message in the words of whoever called. Never use it on text that is signed or stored."""
    if _at_command_line.get():
        return message
    parts, done, pattern = [], 0, re.compile(_pattern())
    while found := pattern.search(message, done):
        text, end = found[0], found.end()
        if argument := FLAGS.get(found["flag"]):
            values = "|".join(filter(None, (argument.values, _QUOTED, _PLACEHOLDER)))
            value = None if argument.fixed else re.match(rf" ({values})(?![\w-])", message[end:])
            # The name of a pretrained model is the one value with a slash.
            if (value and argument.name in ("embed", "types")) or not _path_goes_on(message[end:]):
                text, end = _written(argument, value[1] if value else ""), end + (value.end() if value else 0)
        elif found["words"]:
            phrases = shlex.split(text)[3::2]
            text = f"forget(containing={phrases if len(phrases) > 1 else phrases[0]!r})"
        elif found["phrase"] and (text.endswith(" -w") or not _path_goes_on(message[end:])):
            text = PHRASES[text]
        parts += [message[done : found.start()], text]
        done = end
    return "".join(parts) + message[done:]


def _path_goes_on(rest: str) -> bool:
    return bool(re.match(r"(?: (?!is )[\w()-]+){0,2} [\w()-]+(?:[/\\]|\.[A-Za-z])", rest))


def _written(argument: Argument, value: str) -> str:
    name, within = argument.name, argument.within
    if argument.fixed:
        value = argument.fixed
    elif not value:
        return f"`{within}.{name}`" if within else f"`{name}`"
    elif name == "types" and re.fullmatch(_COLUMN_TYPE, value):
        column, _, kind = (shlex.split(value)[0] if value[0] == "'" else value).rpartition("=")
        value = repr({column: kind})
    elif value[0].islower() or ":" in value:
        value = repr(value)
    return f"{within}({name}={value})" if within else f"{name}={value}"

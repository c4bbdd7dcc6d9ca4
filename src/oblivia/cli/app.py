"""The table of commands, and the one place where errors become exit codes."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from oblivia import __version__
from oblivia.cli.output import emit, printable, say
from oblivia.cli.packing import Packing
from oblivia.cli.urls import masked, refuse_misplaced_urls
from oblivia.core.errors import InputError, ObliviaError, ObliviaWarning, collected, listing
from oblivia.core.flags import command_line
from oblivia.core.progress import bars_enabled
from oblivia.core.signals import unwinding

INTERRUPTED = 130
_STANDARD_OUTPUT = {"/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"}

# Name, module and attribute under cli.commands, and summary. A module loads only when its command runs.
COMMANDS = (
    ("demo", "demo:demo", "Train, erase, audit and check a receipt, on sample data."),
    ("sample", "sample:sample", "Write a made-up shop's tables, to try the other commands on."),
    ("train", "train:train", "Make a workspace and train its model."),
    ("forget", "forget:forget", "Erase people or rows, audit the result and sign a receipt."),
    ("predict", "use:predict", "Predict with the current model."),
    ("recommend", "recommend:recommend", "Recommend items for a person or a basket."),
    ("generate", "generate:generate", "Write text with the current language model."),
    ("export", "use:export", "Write the current model to a folder."),
    ("add", "train:add", "Add rows, or replace them all with a fresh export."),
    ("retrain", "train:retrain", "Make the model exact again after approximate erasures."),
    ("filter", "use:filter_table", "Copy a table without the erased people."),
    ("request", "request:app", "Keep the register of requests and their deadlines."),
    ("unbar", "corrections:unbar", "Let people who have consented again be added."),
    ("configure", "corrections:configure", "Change the commands or the time limit of your own script."),
    ("desk", "desk:app", "Set up a service that takes requests to several workspaces."),
    ("serve", "serve:serve", "Serve a desk's API and console, and run its batches."),
    ("status", "inspect:status", "Show the model, its quality and what is due."),
    ("log", "inspect:log", "Show or export the signed ledger."),
    ("report", "inspect:report", "Write a report for a privacy officer."),
    ("scan", "scan:scan", "Check a workspace, and search folders for what was erased."),
    ("restore", "upkeep:restore", "Bring a backup up to date with a newer ledger."),
    ("trust", "upkeep:trust", "Allow a workspace to run the code that it names."),
    ("receipt", "receipt:app", "Give a person their receipt, or check one."),
    ("audit", "audit:audit", "Test whether any model has forgotten, from its scores."),
    ("proof", "proof:app", "Prove a retraining, or verify one."),
    ("censor", "censor:app", "Hide an attribute in a table, or text in pictures."),
    ("agent", "agent:app", "Train a reinforcement-learning agent that can forget."),
    ("index", "index:app", "Let requests reach a vector index."),
    ("bench", "bench:bench", "Compare forgetting methods on your data."),
    ("reproduce", "reproduce:reproduce", "Write a paper's tables, and test its claims."),
)


def build_app(chosen: str = "") -> App:
    """A summary stands in for a command's own help, but for the `chosen` one."""
    app = App(
        name="oblivia",
        help="Remove people from trained models, and show the evidence.\n\n```\noblivia demo\n```",
        version=__version__,
        default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
        result_action="return_int_as_exit_code_else_zero",
        exit_on_error=False,
        print_error=False,
        suppress_keyboard_interrupt=False,
    )
    for position, (name, target, summary) in enumerate(COMMANDS):
        summaries = {} if name == chosen else {"help": summary}
        app.command(f"oblivia.cli.commands.{target}", name=name, sort_key=position, **summaries)
    if chosen not in app or chosen.startswith("-"):
        app.register_install_completion_command()
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    tokens = list(sys.argv[1:] if arguments is None else arguments)
    if os.environ.get("OBLIVIA_VERBOSE"):
        logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
        logging.getLogger("oblivia").setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON and CSV are UTF-8 under any locale.
    bars_enabled.set(sys.stderr.isatty())
    # A file that goes to stdout must not end in the sentence that says it was written.
    taken = "--json" not in tokens and any(token.split("=")[-1] in _STANDARD_OUTPUT for token in tokens)
    with (
        unwinding(),
        redirect_stdout(sys.stderr if taken else sys.stdout),
        warnings.catch_warnings(),
        command_line(),
        collected(),
    ):
        warnings.simplefilter("default", ObliviaWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        packing = Packing()
        try:
            app = build_app(next(iter(tokens), ""))
            app.config = (packing.unpack, refuse_misplaced_urls)
            return int(app(packing.pack(app, tokens)))
        except CycloptsError as error:
            cause = _cause(error, packing) if masked(tokens) == tokens else _masked_cause(tokens)
            return _fail(InputError(f"{cause}\nAdd --help to see the options and an example."), tokens)
        except ObliviaError as error:
            return _fail(error, tokens)
        except BrokenPipeError:
            return 0
        except OSError as error:
            return _fail(InputError(f"{error}. Check the path, its permissions and the free space."), tokens)
        except KeyboardInterrupt:
            say("Interrupted. It is safe to run the command again.")
            return INTERRUPTED


def _cause(error: CycloptsError, packing: Packing) -> str:
    if isinstance(error, UnusedCliTokensError):
        unused = packing.words(error.unused_tokens or ())
        return f"No flag comes before {listing(unused)}. Put one there, such as --person."
    return str(error).replace("requires an argument", "must be given, with a value")


def _masked_cause(tokens: list[str]) -> str:
    """The parser quotes words in many ways, so it is asked again about a line that has no URL."""
    app, packing = build_app(tokens[0]), Packing()
    app.config = packing.unpack
    try:
        app.parse_args(packing.pack(app, masked(tokens)))
    except CycloptsError as error:
        return _cause(error, packing)
    return "The command cannot be read."


def _fail(error: ObliviaError, tokens: list[str]) -> int:
    say(f"Error: {error}")
    if "--json" in tokens:
        emit({"error": printable(str(error)), "exit_code": error.exit_code}, "", json=True)
    return error.exit_code

"""Run by .ci/wheel, without the extras: every module of the installed package loads, and so every method."""

import importlib
import pkgutil
from pathlib import Path

import oblivia
from oblivia.auditing.methods import METHODS as AUDITS
from oblivia.cli.app import COMMANDS
from oblivia.forgetting.methods import METHODS

NEEDS_AN_EXTRA = {"oblivia.agents.kernel"}
NEEDS_AN_EXTRA |= {f"oblivia.tables.databases.{name}" for name in ["postgresql", "postgresql_connection"]}
NEEDS_AN_EXTRA |= {
    f"oblivia.indexes.pgvector.{name}" for name in ["catalogue", "owners", "purging", "session", "store"]
}
NEEDS_AN_EXTRA |= {
    f"oblivia.censoring.text.{name}"
    for name in ["contact", "contrasts", "fill", "hints", "looks", "regions", "search"]
}
NEEDS_AN_EXTRA |= {
    f"oblivia.desk.web.{name}"
    for name in ["api", "app", "bodies", "description", "guard", "operations", "refusals", "routes"]
}

if __name__ == "__main__":
    folder = Path(oblivia.__file__).parent
    assert "site-packages" in folder.parts
    assert (folder / "py.typed").exists()
    names = {module.name for module in pkgutil.walk_packages(oblivia.__path__, "oblivia.")}
    named = [f"forgetting.{method.module}" for method in METHODS.values()]
    named += [f"auditing.{target}" for target in AUDITS.values()] + [
        f"cli.commands.{target}" for _, target, _ in COMMANDS
    ]
    assert {f"oblivia.{name.partition(':')[0]}" for name in named} <= names
    console = {name for name in names if name.startswith("oblivia.desk.web.console.")}
    for name in sorted(names - NEEDS_AN_EXTRA - console):
        importlib.import_module(name)
    print(f"{len(names)} modules load, with {len(METHODS)} forgetting methods and {len(AUDITS)} audits.")

"""`demo --desk`: a desk with made-up models and requests, served."""

import random
import secrets
import shutil
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from oblivia.cli.output import emit
from oblivia.core.errors import InputError, silenced
from oblivia.core.extras import require
from oblivia.desk.desk import Desk
from oblivia.register.deadlines import today
from oblivia.workspace.model import Workspace

LOGIN = "officer"

_PORT, _PEOPLE, _FIRST_CUSTOMER = 8470, 400, 500_000


def serve_sample_desk(folder: Path | None, port: int | None, *, json: bool) -> None:
    for module in ("fastapi", "uvicorn", "argon2", "python_multipart"):
        require(module, extra="desk")
    from oblivia.desk.web.serving import serve

    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Choose a new one for the sample desk.")
    password, existed, served = secrets.token_urlsafe(12), bool(folder and folder.exists()), False

    def announce(url: str) -> None:
        nonlocal served
        served = True
        kept = f"It is kept in {folder}." if folder else "Everything is deleted then."
        text = (
            f"The desk is at {url}\n\n  Name      {LOGIN}\n  Password  {password}\n\n"
            "Start with the requests that need attention. For a receipt, open DSR-1 and enter\n"
            f"{' and '.join(sample_ids(1).values())}.\nPress Ctrl-C to stop. {kept}"
        )
        emit({"url": url, "name": LOGIN, "password": password, "desk": desk.path}, text, json=json)
        sys.stdout.flush()

    with tempfile.TemporaryDirectory(prefix="oblivia-") as scratch:
        try:
            desk = sample_desk(folder or Path(scratch), password)
            serve(desk, port=_PORT if port is None else port, announce=announce)
        finally:
            if folder and folder.exists() and not served:  # Such as when the port is taken.
                for made in list(folder.iterdir()) if existed else [folder]:
                    shutil.rmtree(made) if made.is_dir() and not made.is_symlink() else made.unlink()


def sample_ids(number: int) -> dict[str, str]:
    return {"customer_id": str(_FIRST_CUSTOMER + number), "email": f"person.{number}@example.org"}


def sample_desk(folder: Path, password: str) -> Desk:
    desk = Desk.create(folder / "desk").acting_as("operator demo")
    desk.accounts.add_user(LOGIN, "officer", password)
    with silenced():
        _link_models(desk, folder)
        _enter_requests(desk)
    return desk


def _link_models(desk: Desk, folder: Path) -> None:
    draw = random.Random(0)
    churn, newsletter, delivery = [], [], []
    for number in range(1, _PEOPLE + 1):
        ids, months, orders = sample_ids(number), draw.randint(1, 60), draw.randint(0, 30)
        leaves = months + 2 * orders + draw.gauss(0, 10) < 45
        row: dict[str, object] = {"id": ids["customer_id"], "months": months, "orders": orders}
        churn.append(row | {"outcome": "leaves" if leaves else "stays"})
        opens = (opened := draw.randint(0, 20)) + draw.gauss(0, 4) > 10
        row = {"id": ids["email"], "opened": opened, "topic": draw.choice(["offers", "news", "tips"])}
        newsletter.append(row | {"outcome": "opens" if opens else "ignores"})
        for _ in range(number % 3):
            row = {"id": ids["customer_id"], "distance": (distance := draw.randint(5, 900))}
            delivery.append(row | {"outcome": round(18 + distance / 20 + draw.gauss(0, 3), 1)})
    for name, rows in (("churn", churn), ("newsletter", newsletter)):
        Workspace.create(folder / name, rows, label="outcome", person="id")
    Workspace.create(folder / "delivery", delivery, label="outcome", person="id", task="regression")
    desk.link(folder / "churn", name="Churn", id_name="customer_id", publish=folder / "served")
    desk.link(folder / "newsletter", name="Newsletter", id_name="email")
    desk.link(folder / "delivery", name="Delivery time", id_name="customer_id")


def _enter_requests(desk: Desk) -> None:
    def enter(number: int, age: int, ticket: str, **changes: str) -> None:
        identifiers = {name: value for name, value in (sample_ids(number) | changes).items() if value}
        desk.acting_as("token helpdesk").submit(
            f"DSR-{number}", identifiers=identifiers, received=today() - timedelta(days=age), ticket=ticket
        )

    enter(1, 14, "Asked through the web form.")
    enter(2, 40, "A letter that reached us late.")
    enter(3, 9, "Closed the account, and asked by phone.")
    enter(4, 12, "Asked on behalf of someone else.")
    desk.acting_as(f"user {LOGIN}").refuse("DSR-4", reason="We could not confirm who was asking.")
    enter(5, 35, "The address was typed in capitals.", email=sample_ids(5)["email"].upper())
    enter(6, 26, "Asked by post, and gave no email address.", email="")
    desk.run()
    enter(7, 25, "Forwarded by customer service.")
    enter(8, 2, "Asked through the web form.")
    enter(9, 0, "Asked through the web form.")

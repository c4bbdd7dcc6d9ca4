"""Models: what holds people, how it forgets, how good it is, and whether it is in service."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from starlette.responses import Response

from oblivia.core.errors import ObliviaError, UnreachableError, collected
from oblivia.core.evidence import Guarantee
from oblivia.desk.desk import Desk
from oblivia.desk.errors import NotFoundError
from oblivia.desk.links.records import Link
from oblivia.desk.publishing.publisher import Serving
from oblivia.desk.storage.papers import Notices
from oblivia.desk.web.console.rendering import attachment, page
from oblivia.desk.web.console.visits import Visit
from oblivia.desk.web.console.words import GUARANTEES, count, day, moment
from oblivia.ledger.entries import short_ledger_id
from oblivia.store.snapshot import Snapshot
from oblivia.store.store import Store

if TYPE_CHECKING:
    from oblivia.assets.model.results import Status
    from oblivia.targets.quality import Quality
    from oblivia.workspace.agent import AgentStatus, AgentWorkspace
    from oblivia.workspace.index import IndexStatus


@dataclass
class ModelCard:
    link: Link
    notices: Notices
    facts: dict[str, str] = field(default_factory=dict)
    concerns: list[str] = field(default_factory=list)
    serving: Serving | None = None
    stale_copies: list[str] = field(default_factory=list)
    unreadable: str | None = None
    store_is_out: bool = False

    @property
    def ledger(self) -> str:
        return short_ledger_id(self.link.ledger_id)

    @property
    def needs_attention(self) -> bool:
        outdated = self.serving is not None and not self.serving.current
        return bool(
            self.unreadable or self.notices.failures or self.concerns or self.stale_copies or outdated
        )


def show(visit: Visit) -> Response:
    cards = [_card(visit.desk, link) for link in visit.desk.links()]
    return page(visit, "models", cards=sorted(cards, key=lambda card: not card.needs_attention))


def public_key(visit: Visit) -> Response:
    for link in visit.desk.links(unlinked=True):
        if link.number == visit.number():
            return attachment(link.public_key, f"public-key-{link.number}.pem", "application/x-pem-file")
    raise NotFoundError("There is no such model.")


def checker(visit: Visit) -> Response:
    if not (keys := public_keys(visit.desk)):
        raise NotFoundError("No model is linked yet, so there are no receipts to check.")
    from oblivia.report.checker import checker_page

    return attachment(checker_page(keys), "check.html", "text/html")


def public_keys(desk: Desk) -> list[str]:
    """Those of unlinked models too, which signed older receipts."""
    return list(dict.fromkeys(link.public_key for link in desk.links(unlinked=True)))


def _card(desk: Desk, link: Link) -> ModelCard:
    from oblivia.workspace.agent import AgentStatus, AgentWorkspace
    from oblivia.workspace.index import IndexStatus

    card = ModelCard(link, desk.notices(link.name))
    try:
        with collected():
            status = (workspace := link.open()).status()
        card.serving = desk.serving(link.name)
        is_trained = not isinstance(status, AgentStatus | IndexStatus)
        base_model = Store(link.workspace).view(_base_model) if is_trained else None
    except (ObliviaError, OSError) as cause:
        card.unreadable, card.store_is_out = str(cause), isinstance(cause, UnreachableError)
        return card
    card.stale_copies += card.serving.stale_copies if card.serving else ()
    if isinstance(status, AgentStatus):
        assert isinstance(workspace, AgentWorkspace)
        _describe_agent(card, status, workspace)
    elif isinstance(status, IndexStatus):
        _describe_index(card, status)
    else:
        _describe_model(card, status, base_model)
    if status.open_requests:
        late = f", {status.overdue_requests:,} of them late" if status.overdue_requests else ""
        due = f" The first deadline is {day(status.next_deadline)}." if status.next_deadline else ""
        card.concerns.append(
            f"The {link.noun}'s own register has {count(status.open_requests, 'open request')}{late}.{due} "
            "A request that an engineer entered there is not on this desk, so ask them about it."
        )
    return card


def _base_model(snapshot: Snapshot) -> str | None:
    from oblivia.models.settings import SETTINGS, ModelSettings

    base = snapshot.record(SETTINGS, ModelSettings).base_model
    return base.details["base_model"] if base else None


def _describe_model(card: ModelCard, status: "Status", base_model: str | None) -> None:
    card.facts = {
        "Holds": f"{count(status.people, 'person', 'people')}, in {count(status.rows, 'record')}",
        "How it forgets": _method(status),
        "Guarantee": f"{status.guarantee.capitalize()}. {GUARANTEES[status.guarantee]}",
        "How good it is": _quality(status.quality, status.task),
    }
    if base_model:
        card.facts["Built on"] = (
            f"{base_model}, a model that had been trained before. No request erases what that one had "
            "already learnt."
        )
    if status.model_sha256 is None:
        card.facts["How good it is"] = "There is no model at present."
        card.concerns.append("Too few records are left to train a model. Ask an engineer to add some.")
    if status.retrain_due:
        card.concerns.append("Adjustments have added up. Ask an engineer to train it again from the start.")
    if status.misanswered or status.unsound_answers:
        card.concerns.append(
            "Some earlier answers of this model may be wrong. Ask an engineer to review them."
        )
    others = [
        one for one in status.stale_copies if not any(text.endswith(one.path) for text in card.stale_copies)
    ]
    card.stale_copies += (f"{one.path}, made on {moment(one.time)}" for one in others)


def _describe_index(card: ModelCard, status: "IndexStatus") -> None:
    owned = count(status.rows - status.ownerless_rows, "record")
    card.facts = {
        "What it is": "An index: a store of records that a program searches by their meaning.",
        "Holds": f"{count(status.people, 'person', 'people')}, in {owned}",
        "How it forgets": "It is built anew without the person's records. Nothing stops those from being "
        "added again, so this page checks whether they were.",
        "Guarantee": "Exact, if a search of its files finds the erased records before and not afterwards. "
        "Each request shows the guarantee that it gave."
        if status.guarantee is Guarantee.EXACT
        else "Attested. Erased records are taken out, but traces of some may remain where "
        "the index is stored.",
    }
    if back := status.returned_people:
        card.concerns.append(
            f"It holds records of {count(back, 'person', 'people')} whose request was answered before. Ask "
            "an engineer to erase them again, and to stop whatever adds them. A new request erases them too."
        )
    if unsigned := status.unsigned_people:
        card.concerns.append(
            f"The erasure of {count(unsigned, 'person', 'people')} is not finished, and has no receipt yet. "
            "A run finishes it if their request is on this desk. Otherwise, ask an engineer to repeat it."
        )
    if ownerless := status.ownerless_rows:
        card.concerns.append(
            f"It holds {count(ownerless, 'record')} with no identifier, which no request can reach. Ask "
            "an engineer whose they are."
        )


def _describe_agent(card: ModelCard, status: "AgentStatus", workspace: "AgentWorkspace") -> None:
    card.facts = {
        "Holds": f"{count(status.people, 'person', 'people')}, in {count(status.episodes, 'episode')}",
        "How it forgets": "It is an agent, which learns from episodes: one person's dealings with it. "
        "It takes out that person's episodes, and revises what it learned from them. "
        "Each request shows the guarantee that it gave.",
        "How good it is": _reward(status, workspace),
    }


def _reward(status: "AgentStatus", workspace: "AgentWorkspace") -> str:
    from oblivia.agents.environments import BUILT_IN

    if status.environment not in (None, *BUILT_IN):  # A page runs nobody's simulator.
        return "Its score comes from a simulation, which an engineer can run."
    try:
        found = workspace.evaluate()
    except ObliviaError:
        return "It cannot be scored at present."
    earns = f"It earns a reward of about {found.value:.3g} in an episode"
    if found.optimal_value is None:
        return f"{earns}, going by the episodes that it learned from, which flatters it."
    return f"{earns}, where the best possible is {found.optimal_value:.3g}."


def _method(status: "Status") -> str:
    from oblivia.models.kinds import is_refitted

    if is_refitted(status.model) or status.task == "recommendation":
        return "It takes out the person's records, and is worked out again from the rest."
    if status.guarantee is Guarantee.ATTESTED:
        return "Your team's own code trains it again, without the person's records."
    return (
        "It is trained again without the person's records or, where its kind allows, adjusted. "
        "Each request shows the guarantee that it gave."
    )


def _quality(quality: "Quality | None", task: str) -> str:
    if quality is None:
        return "It has not been measured, since there are no test records or no scores for them."
    tested = count(quality.rows, "test record")
    if quality.accuracy is not None:
        return f"It is right for {quality.accuracy:.1%} of {tested}."
    if quality.mae is not None:
        error = f"{quality.mae:,.0f}" if quality.mae >= 1000 else f"{quality.mae:.3g}"
        return f"It is off by {error} on average, in the unit that it predicts, over {tested}."
    if quality.people is not None:
        return (
            "It recommends items. With a fifth of the items of "
            f"{count(quality.people, 'test person', 'test people')} "
            f"hidden, its first 20 suggestions find {quality.recall_at_20:.0%} of those that they could."
        )
    if quality.loss is not None and task == "language":
        return (
            f"It writes text. Its loss, which is how much the text of {tested} surprises it, is "
            f"{quality.loss:.3g} nats a token. Lower is better."
        )
    if quality.loss is not None:
        return f"Its error score is {quality.loss:.4g} over {tested}. Lower is better."
    return f"It gave no score for its {tested}."

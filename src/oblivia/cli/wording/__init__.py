"""The workspace's results as text for people."""

from oblivia.cli.wording.figures import counted
from oblivia.cli.wording.ledger import describe_entry, describe_receipt
from oblivia.cli.wording.outcomes import describe_addition, describe_outcome
from oblivia.cli.wording.status import describe_status

__all__ = [
    "counted",
    "describe_addition",
    "describe_entry",
    "describe_outcome",
    "describe_receipt",
    "describe_status",
]

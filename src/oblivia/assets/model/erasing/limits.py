"""What a receipt does not prove, in the sentences that it signs."""

from oblivia.core.evidence import Guarantee
from oblivia.models.learner import Trained
from oblivia.models.settings import ModelSettings

NOT_COMPARED = (
    "The operator's command was changed after the previous model was made. So that this model differs from "
    "that one is no sign that the erased rows were left out."
)
_ALWAYS = (
    "This is the operator's signed statement about one workspace. It does not show that source files, "
    "exports or backups were cleaned, nor that this model is the one in service."
)
_BY_ID_OR_VALUE = (
    "It covers the rows that were held under the ids or the value named. The same person's rows under "
    "another id are not covered."
)
_BY_WORDS = (
    "It covers the rows whose text held certain words, which are not recorded. Rows that say the same in "
    "other words are not covered, and rows with those words can be added again."
)
_MENTIONED = (
    "Rows that remain still mention, in their text, the id of someone whose erasure was asked for. Those "
    "rows were not erased, so a model can still learn from them."
)
_OTHERS = "Rows of other people remain."
_OTHERS_AND_MODEL = (
    "Rows of other people remain, and the model may still predict well for anyone who resembles them."
)
_BY_GUARANTEE = {
    Guarantee.EXACT: (),
    Guarantee.APPROXIMATE: (
        "The model was adjusted, not rebuilt. It keeps its old preprocessing and the size of its output "
        "layer, and the audit is evidence about its outputs, not proof about its weights.",
    ),
    Guarantee.ATTESTED: (
        "The operator's own code made the model. We know which rows it was given, not what it did.",
    ),
}
_BACKBONE = (
    "The pretrained backbone that embeds the rows is outside the guarantee: it may have seen the same people."
)
_NUMBERED = (
    "This workspace has no person column. An id is a row's number, and the same row would be taken in again "
    "if it were added again."
)
_BY_TIME = (
    "The held-out rows are later than the training rows, so an audit can mistake a change over time for a "
    "trace of training, or miss one."
)
_NO_MODEL = "No model could be made of the remaining rows, so the model was deleted and there is none."
_EXPIRED = "The rows were once replaced by a fresh export. Older models may have seen rows that expired then."


def limits_of(
    settings: ModelSettings,
    guarantee: Guarantee,
    trained: Trained | None,
    *,
    expired: bool,
    no_model: bool,
    rows_left: bool,
    by_words: bool,
    mentioned: bool,
) -> tuple[str, ...]:
    overridden = (
        f"The operator overrode a failed check: {check}" for check in (trained.overridden if trained else ())
    )
    backbone = (_BACKBONE,) if settings.embed else ()
    return (
        *overridden,
        *_BY_GUARANTEE[guarantee],
        *(trained.limits if trained else ()),
        *backbone,
        *(_BY_TIME,) * bool(trained and settings.schema.heldout_from),
        *(_NO_MODEL,) * no_model,
        *(_NUMBERED,) * settings.numbered,
        *(_EXPIRED,) * expired,
        _ALWAYS,
        _BY_WORDS if by_words else _BY_ID_OR_VALUE,
        *(_MENTIONED,) * mentioned,
        *(_OTHERS if no_model else _OTHERS_AND_MODEL,) * rows_left,
    )

"""Every plain sentence about a receipt, for its page and for the checker in the browser alike.

A sentence is said when each fact that it names holds, and none that it names after a `!`. The facts also
fill its braces. `account.py` derives them from what was signed, and `templates/account.js` does the same.
"""

from typing import NamedTuple


class Sentence(NamedTuple):
    when: str
    text: str


def _said(*pairs: tuple[str, str]) -> tuple[Sentence, ...]:
    return tuple(Sentence(*pair) for pair in pairs)


MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
UNSEEN = r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]"
"""Characters that would hide, or reorder the words around them. They are spelt out."""

INTRODUCTION = _said(
    (
        "models",
        "A model is a computer program that learns from records, such as those of customers. This receipt "
        "is its sender's signed statement of what they did about a request to erase some.",
    ),
    (
        "!models",
        "This receipt is its sender's signed statement of what they did about a request to erase some "
        "records.",
    ),
    (
        "indexes",
        "An index is a store of records, such as messages, that a program can search by their meaning. For "
        "each record it keeps a list of numbers, called a vector, and often the text too.",
    ),
    ("several", "The receipt has {parts} parts, and each was signed separately."),
    (
        "several",
        "Each part names a ledger, which is the sender's signed list of what they did to one system. Their "
        "own name for that system is not signed, so it is not shown. You can ask them for it.",
    ),
    (
        "different_ids",
        "The parts are about different ids. Nothing that is signed says that these belong to one person, so "
        "check that you know each of them.",
    ),
)

CAUTIONS = _said(
    (
        "",
        "That the statement is true. A signature shows who said it, and that nobody changed it. Only an "
        "auditor can check the work itself.",
    ),
    ("", "That its dates are right. They come from the sender's own clock."),
    (
        "models",
        "That the model which it describes is the one in use, or that there is no other model or copy.",
    ),
    (
        "indexes",
        "That the index which it describes is the one in use, or that there is no other index or copy.",
    ),
    (
        "",
        "That it covers everything. Other systems may not have answered yet, or their parts may be left out.",
    ),
    ("", "That nothing has changed since. A newer receipt may say more."),
    ("", "That the law was met. It is evidence, and not a legal finding."),
)
CAUTIONS_HEADING = "What this receipt does not prove"

HEADINGS = {
    "happened": "What happened",
    "guarantee": "What the guarantee means",
    "since": "What happened later",
    "rows": "The list of people behind the model",
    "limits": "Limits that the sender signed, in their own words",
    "details": "For an expert",
}

PART = {
    "tone": _said(
        ("doubtful", "open"),
        ("!doubtful readmitted", "plain"),
        ("!readmitted erased", "done"),
        ("!readmitted !erased !doubtful", "plain"),
    ),
    "subject": _said(
        ("personal !numbered", "About the id “{person}”"),
        ("personal numbered", "About the record numbered {person}"),
        ("!personal", "About no one person"),
    ),
    # Only an erasure is sure to sign what kind of thing it is about.
    "source": _said(("erasure", "In the {thing} whose ledger is {ledger}")),
    "result": _said(
        ("erased !readmitted", "Erased"),
        ("erased readmitted", "Erased, and later allowed back in"),
        ("not_found !readmitted", "No records were found"),
        ("not_found readmitted", "Not found, and later allowed in"),
        ("doubtful", "Not settled yet"),
        ("!personal erasure", "A batch of requests"),
        ("!personal !erasure", "Not an erasure"),
    ),
    "happened": _said(
        (
            "erased of_index",
            "On {day}, the sender stated that the records held under this id were erased from an index.",
        ),
        (
            "erased !numbered !of_index",
            "On {day}, the sender stated that the {unit}s held under this id were erased from the data "
            "behind this {thing}.",
        ),
        (
            "erased numbered",
            "On {day}, the sender stated that the record with this number was erased from the data behind "
            "this {thing}.",
        ),
        (
            "not_found of_index",
            "On {day}, the sender stated that an index had no records under this id, so none were erased for "
            "it.",
        ),
        (
            "not_found !of_index",
            "On {day}, the sender stated that the data behind this {thing} held no {unit}s under this id, "
            "so none were erased for it.",
        ),
        ("not_found", "That says nothing of {unit}s under another id, or of those held at an earlier time."),
        (
            "not_found !readmitted !numbered !of_index",
            "The id was put on a list, to keep it out of data that is added later.",
        ),
        (
            "doubtful",
            "On {day}, the sender recorded this request, but could not yet settle it. Nothing was erased "
            "for it, and there is no guarantee. Ask them for a new receipt later.",
        ),
        (
            "!personal erasure",
            "On {day}, the sender signed for a batch of requests. This part names nobody, so it does not "
            "show that you were in the batch. For that, ask for a receipt of your own.",
        ),
        (
            "!personal !erasure",
            "On {day}, the sender signed a step of the kind “{action}”. It does not say that anything was "
            "erased.",
        ),
        ("personal numbered", "The number stands for one record. It does not say whose record that is."),
        ("acted !people", "In all, this step covered {rows}."),
        ("acted people", "In all, this step covered {rows} and {people}."),
        ("acted column", "They were chosen by the column “{column}”."),
        ("acted by_words", "They were chosen by words in their text. The words are not recorded."),
        ("acted restored !of_index", "This was done in a backup that was being brought back into use."),
        (
            "acted restored of_index",
            "Their requests had been answered before, but the records were found in the index again.",
        ),
        (
            "of_index personal !doubtful !readmitted",
            "Nothing stops records under this id from being added to the index later. The sender can check "
            "whether that has happened, and erase them then.",
        ),
        ("of_index !erased !not_found", "This part is about an index."),
        ("acted deleted", "The model itself was deleted, and no new one took its place in this step."),
        (
            "agent !doubtful",
            "This is about an agent: a program that learns by trying things. An episode is the record of "
            "one of its sessions.",
        ),
        (
            "acted overridden",
            "A check failed, and the sender chose to go ahead all the same. You may wish to ask them why.",
        ),
    ),
    "guarantee": _said(
        ("acted upgraded", "This describes the model on {day}. A stronger guarantee came later."),
        (
            "acted exact base_model !agent !deleted",
            "The guarantee is “exact”, the strongest kind. The sender's training of the model that this step "
            "left never saw the erased records.",
        ),
        (
            "acted exact !base_model !agent !deleted !of_index",
            "The guarantee is “exact”, the strongest kind. The model that this step left is one that never "
            "saw the erased records.",
        ),
        (
            "acted exact of_index",
            "The guarantee is “exact”, the strongest kind. The index was built anew without the erased "
            "records. A search of its files found them beforehand, and not afterwards. The sender's own "
            "words below say what that search covers.",
        ),
        (
            "acted attested of_index",
            "The guarantee is “attested”, which is weaker than “exact”. The records were taken out of the "
            "index, but traces of them may remain where it is stored. The sender's own words below say why.",
        ),
        (
            "acted exact deleted",
            "The guarantee is “exact”, the strongest kind. This step left no model that could remember the "
            "erased records.",
        ),
        (
            "acted exact agent",
            "The guarantee is “exact”, the strongest kind. The agent is like one that never saw the erased "
            "episodes, in the sense that the sender's own words below give.",
        ),
        (
            "acted approximate !deleted",
            "The guarantee is “approximate”. The {thing} was adjusted, not rebuilt, so a trace of the erased "
            "{unit}s may remain.",
        ),
        ("acted !exact deleted", "The guarantee that was signed is “{guarantee}”."),
        (
            "acted attested !deleted !of_index",
            "The guarantee is “attested”. The sender's own program retrained the model, and was given none "
            "of the erased records. What that program did was not checked.",
        ),
        (
            "!acted !doubtful erasure !exact",
            "This step has the guarantee “{guarantee}”, not “exact”, so it does not promise that the "
            "{thing} is free of every trace.",
        ),
        (
            "base_model !doubtful erasure",
            "The sender began with a model that had been trained before. Whatever that one had already "
            "learnt, about you too, is not erased.",
        ),
        ("acted forgotten", "A statistical test found that the model treats them like records it never saw."),
        ("acted not_forgotten", "A statistical test found signs that the model still remembers them."),
        (
            "acted over_forgotten",
            "A statistical test found that the model does unusually badly on them, which could give them "
            "away.",
        ),
        ("acted inconclusive !exact", "No statistical test could tell whether the model remembers them."),
        (
            "acted inconclusive exact",
            "No statistical test gave an answer either way. An exact result does not rest on one.",
        ),
    ),
    "since": _said(
        (
            "upgraded !later_model",
            "On {later_day}, the sender stated that the model had been deleted. The guarantee became "
            "“{later_guarantee}”.",
        ),
        (
            "later_model later_exact base_model",
            "On {later_day}, the sender stated that their training had been done anew. The guarantee became "
            "“exact”: the new training never saw what this step erased.",
        ),
        (
            "later_model later_exact !base_model",
            "On {later_day}, the sender stated that the model had been built anew. The guarantee became "
            "“exact”: the new model never saw what this step erased.",
        ),
        (
            "later_model !later_exact",
            "On {later_day}, the sender stated that their own program had retrained the model, without what "
            "this step erased. The guarantee became “attested”. What that program did was not checked.",
        ),
        (
            "readmitted of_index",
            "On {readmitted_day}, the sender allowed this id back in. The index may have records under it "
            "that came after the step above, and nothing above applies to those. The receipt does not say "
            "why, or whether it has any. If you did not agree to this, ask the sender.",
        ),
        (
            "readmitted !of_index",
            "On {readmitted_day}, the sender allowed this id back in. From then on, {unit}s under it may "
            "have been added and learnt from, and nothing above applies to those. The receipt does not say "
            "why, or whether any were. If you did not agree to this, ask the sender.",
        ),
    ),
    "rows": _said(
        (
            "listed",
            "The sender signs lists of the people whose records a model learnt from, under code names. This "
            "id's code name is in a list of {listed_day}, and is not in a later one of {unlisted_day}.",
        ),
        (
            "listed",
            "Only an auditor can establish that these are the real lists and that the second is true. "
            "Nobody can establish that there were no records under another code name.",
        ),
        (
            "unlisted !listed",
            "The sender signs lists of the people whose records a model learnt from, under code names. This "
            "id's code name is not on the list of {unlisted_day}. That establishes nothing, since it is not "
            "shown on an earlier list either, and the sender can make up a new code name.",
        ),
        ("unlisted other_model", "The list of {unlisted_day} is for another model than this step left."),
    ),
    "details": _said(
        ("", "Signed {time}, as entry {index} ({action}) of the ledger {ledger}"),
        ("", "Key: {key}"),
        ("acted", "Method: {method}"),
        ("acted audit", "Audit: {audit}"),
        ("model !doubtful", "Model: SHA-256 {model}"),
        ("export !doubtful", "Export: SHA-256 {export}"),
        ("later_model", "Later model: SHA-256 {later_model}"),
        ("unlisted", "People root: {people_root}, for the model {listed_model}"),
    ),
}

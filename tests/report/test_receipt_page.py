"""A receipt's page says what was signed and no more, and is checked by its signed part alone."""

import html
import re
from html.parser import HTMLParser

import pytest
from msgspec.structs import replace

from oblivia import CheckFailedError, InputError, ObliviaWarning, check_receipt
from oblivia.cli.wording import describe_receipt
from oblivia.core.records import to_json
from oblivia.ledger.keys import PublicKey, private_pem, public_pem
from oblivia.ledger.receipts import MAX_DEPTH, parse_receipt, verify
from oblivia.report.checker import checker_page
from oblivia.report.receipt_page import receipt_page, write_receipt
from oblivia.report.sentences import PART
from tests.report import corpus, signing
from tests.report.signing import ISSUER, KEYS, LIMIT, PEMS, STRANGER, erasure, personal
from tests.support import create, make_rows

KINDS = signing.kinds()
EXACT_INDEXES = {"index", "index, readmitted", "index, restored", "model and index"}
# Each phrase, and the only receipts whose pages may have it.
ONLY = {
    "held no records": {"not found", "not found, approximate", "not found, readmitted", "joint"},
    "keep it out": {"not found", "not found, approximate"},
    "could not yet settle": {"doubtful", "index, doubtful"},
    "had been built anew": {"upgraded", "joint"},
    "own program had retrained": {"upgraded, attested"},
    "had been deleted": {"upgraded, deleted"},
    "model itself was deleted": {"deleted", "deleted, attested"},
    "had been trained before": {"fine-tuned", "fine-tuned, upgraded"},
    "this step left never saw": {"fine-tuned"},
    "new training never saw": {"fine-tuned, upgraded"},
    "A check failed": {"overridden"},
    "episode": {"agent", "agent, approximate"},
    "record numbered": {"row"},
    "allowed this id back in": {"readmitted", "index, readmitted", "not found, readmitted", "joint"},
    "is not in a later one": {"listed"},
    "establishes nothing": {"never listed"},
    "names nobody": {"batch", "by words", "index, restored"},
    "index was built anew": EXACT_INDEXES,
    "may remain where it is stored": {"index, attested"},
    "an index had no records": {"index, not found"},
    "Nothing stops records": {"index", "index, attested", "index, not found", "model and index"},
    "in the index again": {"index, restored"},
    "index": {name for name in KINDS if "index" in name},
    "words in their text": {"by words"},
    "different ids": {"joint"},
    "one that never saw the erased records": {
        *("erased", "inconclusive", "row", "readmitted", "listed", "never listed", "batch", "format 1"),
        "model and index",
    },
}


@pytest.fixture(scope="module")
def pages():
    return {name: html.unescape(receipt_page(receipt, PEMS)) for name, receipt in KINDS.items()}


@pytest.fixture
def key(tmp_path):
    (path := tmp_path / "public.pem").write_text(PEMS[0])
    return path


def test_a_page_says_nothing_that_holds_only_for_another_standing(pages):
    assert {phrase: {name for name, page in pages.items() if phrase in page} for phrase in ONLY} == ONLY
    for name in ("not found", "not found, approximate", "doubtful", "no erasure"):
        assert not re.search("were erased from|1,234|The guarantee is|<h2>Erased", pages[name])
    assert LIMIT in pages["erased"]
    assert LIMIT not in pages["doubtful"]
    assert "people" in pages["erased"].split("In all")[1][:60]
    assert "7 people" not in pages["row"]


def test_nothing_that_is_said_of_an_index_speaks_of_a_model_or_of_keeping_out(pages):
    for name in (name for name in KINDS if name.startswith("index")):
        text = describe_receipt(verify(KINDS[name], KEYS))
        assert "a vector index in chroma" in text
        said = re.sub("<style>.*</style>|<meta.*?>", "", pages[name], flags=re.DOTALL) + text
        assert not re.search("[Mm]odel|train|learn|keep it out|taken in", said), name
    assert "A model is" in pages["model and index"]


def test_each_part_of_a_joint_receipt_gives_its_signed_kind_and_ledger(pages):
    def sources(page):
        return re.findall('<p class="subject">(In .*)</p>', page)

    other = signing.claim(key=signing.SECOND, ledger_id="ab" * 32, details={"store": "chroma"})
    page = receipt_page(replace(personal(), claims=(signing.claim(), other)), PEMS)
    assert sources(page) == [
        f"In the model whose ledger is {signing.LEDGER[:16]}",
        f"In the index whose ledger is {'ab' * 8}",
    ]
    assert "is not signed, so it is not shown" in page
    assert sources(pages["erased"]) == []


def test_these_receipts_draw_every_sentence(pages):
    for _, text in (sentence for section in PART.values() for sentence in section):
        pattern = ".+".join(map(re.escape, re.split(r"\{\w+\}", text)))
        assert any(re.search(pattern, page) for page in pages.values()), text


def test_users_text_stays_text_and_the_page_fetches_nothing():
    def tags(text):
        found, parser = [], HTMLParser()
        parser.handle_starttag = lambda tag, attributes: found.append((tag, *dict(attributes)))
        receipt = personal(text, time=text, erasure=erasure(column=text, method=text, limits=(text,)))
        parser.feed(page := receipt_page(receipt, PEMS))
        assert parse_receipt(page.encode()) == receipt
        assert "\u202e" not in page
        return found

    plain = tags("anna")
    assert tags('"><script>{day}\u202e</script><meta name="oblivia-receipt" content="e30=">') == plain
    assert not {word for tag in plain for word in tag} & {"script", "src", "href"}


def test_a_page_is_checked_by_its_signed_part_alone(tmp_path, key):
    page = (path := write_receipt(personal(), tmp_path / "receipt.html", key=key)).read_text("utf-8")
    path.write_text(page.replace("anna", "bob"), "utf-8")
    assert check_receipt(path, key=key) == check_receipt(personal(), key=key)
    for changed, cause in [
        (page + receipt_page(personal("bob"), PEMS), "more than one"),
        (page.replace("oblivia-receipt", "other"), "no signed receipt"),
    ]:
        path.write_text(changed, "utf-8")
        with pytest.raises(InputError, match=cause):
            check_receipt(path, key=key)


def test_no_page_is_made_of_a_receipt_that_fails_its_check():
    theirs = replace(signing.claim(), rows=signing.claim("bob", key=STRANGER, rows={}).rows)
    for receipt in (personal(key=STRANGER), replace(personal(), claims=(theirs,))):
        with pytest.raises(CheckFailedError):
            receipt_page(receipt, PEMS)


def test_a_receipt_cannot_name_an_id_that_no_part_covers():
    own = replace(signing.claim(), person="anna")
    with pytest.raises(CheckFailedError, match="No part"):
        verify(replace(personal("bob"), claims=(own,)), KEYS)


def test_the_text_names_each_parts_id_and_a_readmission():
    text = describe_receipt(verify(KINDS["joint"], KEYS))
    assert "nothing that is signed says that they are one person's" in text
    assert "It covers" not in text
    assert re.findall("Covers +the person '(.*)'", text) == ["anna", "anna@example.com"]
    assert re.search("Readmitted +on 2026-07-08", text)
    assert "none will be taken in" not in text
    text = describe_receipt(verify(KINDS["not found"], KEYS))
    assert "It covers the person 'anna'" in text
    assert "none will be taken in" in text
    assert "Readmitted" not in text


def test_nesting_has_one_limit_whatever_the_parser():
    def nested(depth):
        note = b"[" * (depth - 4) + b'"[\\"["' + b"]" * (depth - 4)
        return corpus.spliced(personal().to_dict(), ("claims", 0, "envelope", "note"), note)

    assert parse_receipt(nested(MAX_DEPTH)) == personal()
    with pytest.raises(InputError, match="nested"):
        parse_receipt(nested(MAX_DEPTH + 1))


def test_a_checker_takes_only_sound_public_keys():
    neutral = public_pem(PublicKey.from_public_bytes((1).to_bytes(32, "little")))
    for pems, cause in [([], "No public"), ([neutral], "small order"), ([private_pem(ISSUER)], "not an")]:
        with pytest.raises(InputError, match=cause):
            checker_page([pem.decode() for pem in pems])


def test_saving_json_under_a_pages_name_points_to_the_page(tmp_path):
    with pytest.warns(ObliviaWarning, match="write_receipt"):
        personal().save(tmp_path / "receipt.html")
    assert (tmp_path / "receipt.html").read_bytes() == to_json(personal(), indent=2)


def test_the_commands_write_and_check_pages(cli, tmp_path):
    ws, page, checker = create(tmp_path / "ws", make_rows(30)), tmp_path / "r.HTML", tmp_path / "check.html"
    ws.forget(people=["P00003", "P00004"])
    cli("receipt", "show", "-w", ws.path, "--person", "P00003", "-o", page)
    assert "<h2>Erased</h2>" in page.read_text("utf-8")
    assert "P00004" not in page.read_text("utf-8")
    assert cli("receipt", "check", page, "--key", ws.public_key, "--json").json["person"] == "P00003"
    cli("receipt", "checker", "--key", ws.public_key, "-o", tmp_path / "check.json", code=2)
    cli("receipt", "checker", "--key", ws.path / "signing.pem", "-o", checker, code=2)
    assert not checker.exists()
    cli("receipt", "checker", "--key", ws.public_key, "-o", checker)
    assert checker.read_text("utf-8") == checker_page([ws.public_key.read_text()])
    cli("receipt", "check", checker, "--key", ws.public_key, code=2)

"""The checker, in a real browser. It must answer as `receipt check` does, in a receipt page's words."""

import base64
import json
import os
import shutil
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from msgspec.structs import replace

from oblivia import CheckFailedError, InputError, check_receipt
from oblivia.core.records import to_json
from oblivia.ledger.keys import public_pem
from oblivia.ledger.receipts import MAX_RECEIPT_BYTES, parse_receipt
from oblivia.report.account import account_of
from oblivia.report.checker import checker_page
from oblivia.report.receipt_page import receipt_page
from oblivia.report.rendering import keys_of
from tests.report import corpus, signing
from tests.report.signing import KEYS, PEMS, STRANGER, personal

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
ANSWERS = """async (cases) => {
  const answers = [];
  for (const [content, keys] of JSON.parse(cases)) {
    try {
      answers.push(accountOf(await verifyFile(fromBase64(content), await Promise.all(keys.map(importKey)))));
    } catch (error) {
      answers.push(error.kind ?? error.stack);
    }
  }
  return JSON.stringify(answers);
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def checker(tmp_path_factory):
    (path := tmp_path_factory.mktemp("checker") / "check.html").write_text(checker_page(PEMS), "utf-8")
    return path.as_uri()


@pytest.fixture(scope="module")
def page(browser, checker):
    page = browser.new_page()
    page.goto(checker)
    return page


@pytest.fixture
def spare(browser):
    with browser.new_page() as page:
        yield page


def compare(page, cases, folder):
    """Where the browser differs from Python, and how often Python gave each answer."""
    differences, counts = [], Counter()
    sent = [
        (base64.b64encode(one).decode(), [key.public_bytes_raw().hex() for key in keys])
        for one, keys in cases
    ]
    answers = json.loads(page.evaluate(ANSWERS, json.dumps(sent)))
    for (content, keys), theirs in zip(cases, answers, strict=True):
        paths = [folder / f"{key.public_bytes_raw().hex()}.pem" for key in keys]
        for path, key in zip(paths, keys, strict=True):
            path.exists() or path.write_bytes(public_pem(key))
        (folder / "receipt").write_bytes(content)
        try:
            check_receipt(folder / "receipt", key=paths)
        except (InputError, CheckFailedError) as error:
            ours, cause = "unreadable" if isinstance(error, InputError) else "failed", str(error)
        else:
            ours, cause = account_of(parse_receipt(content), keys).to_dict(), ""
        counts[ours if cause else "valid"] += 1
        if ours != theirs:
            differences.append((content, ours, cause, theirs))
    print(dict(counts))
    return differences, counts


def cases_of(group):
    return [(content, KEYS) for content in group()]


@pytest.mark.parametrize("group", corpus.GROUPS)
def test_the_checker_agrees_with_receipt_check(page, tmp_path, group):
    differences, counts = compare(page, cases_of(group), tmp_path)
    assert differences == []
    assert counts["valid"]
    assert counts["failed"]


@pytest.mark.parametrize(
    ("group", "fault"),
    [
        (corpus.signatures, "isSignedBy = async () => true"),
        (corpus.pieces, "isAbsent = async () => true"),
        (corpus.ids, "lowerCase = (text) => text.toUpperCase().toLowerCase()"),
        (corpus.kinds, "dayOf = (time) => time"),
    ],
)
def test_the_comparison_catches_a_faulty_checker(spare, checker, tmp_path, group, fault):
    spare.goto(checker)
    spare.evaluate(f"() => {{ {fault}; }}")
    differences, _ = compare(spare, cases_of(group), tmp_path)
    assert differences
    assert not any("Error" in theirs for *_, theirs in differences)


def test_lower_case_is_pythons_for_every_character(page):
    letters = [chr(code) for code in range(0x20000) if not 0xD800 <= code < 0xE000]
    text = " ".join(f"{one}Σ A{one}Σ AΣ{one} AΣ{one}A" for one in letters)
    same = page.evaluate("(text) => lowerCase(text)", text) == text.lower()
    assert same


@pytest.mark.long
def test_the_checker_agrees_on_every_receipt_that_other_tests_check(page, tmp_path):
    tests = ["tests/ledger", "tests/proofs/test_membership.py", "tests/promises"]
    options = ["-q", "-p", "tests.report.recording", "-m", "not slow and not real_data"]
    options.append(
        "--ignore=tests/promises/test_surface.py"
    )  # It runs every command, for one stored receipt.
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, f"--basetemp={tmp_path / 'run'}", *tests],
        cwd=ROOT,
        env=os.environ | {"RECORDED_RECEIPTS": str(tmp_path / "cases.json")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode in (0, 1), done.stdout  # A test that fails there is reported there.
    cases, weak = [], 0
    for content, pems in json.loads((tmp_path / "cases.json").read_text()):
        try:
            cases.append((bytes.fromhex(content), keys_of(pems or PEMS)))
        except InputError:
            weak += 1
            with pytest.raises(InputError, match="small order"):
                checker_page(pems)
    differences, counts = compare(page, cases, tmp_path)
    assert differences == []
    assert weak
    assert min(counts[answer] for answer in ("valid", "failed", "unreadable")) > 10
    assert (ROOT / "tests/promises/format-1/receipt.json").read_bytes() in dict(cases)


def choose(page, content):
    page.set_input_files("#file", {"name": "receipt", "mimeType": "text/html", "buffer": content})
    return page.locator("#status h2").inner_text()


def test_it_shows_what_was_signed_as_the_page_does_and_never_the_pages_prose(page, spare):
    for receipt in signing.kinds().values():
        spare.set_content(text := receipt_page(receipt, PEMS))
        assert choose(page, text.replace("the sender", "a forger").encode()) == "The signature is genuine"
        assert page.inner_text("#account") == spare.inner_text("#account")


def test_a_refusal_shows_nothing_of_this_receipt_or_the_last(page, tmp_path):
    for content, heading in [
        (to_json(personal(key=STRANGER)), "did not pass"),
        (to_json(replace(personal(), person="bob")), "did not pass"),
        (b"%PDF", "cannot be read"),
    ]:
        assert "genuine" in choose(page, to_json(personal()))
        assert heading in choose(page, content)
        assert page.inner_text("#account") == ""
    (tmp_path / "large").write_bytes(to_json(personal()).ljust(MAX_RECEIPT_BYTES + 1))
    page.set_input_files("#file", tmp_path / "large")
    playwright.expect(page.locator("#status")).to_contain_text("larger than any receipt")


def test_a_later_format_is_named_as_such(page):
    assert "cannot be read" in choose(page, to_json(personal().to_dict() | {"format": 3, "novelty": 1}))
    assert "a later format" in page.inner_text("#status")


def test_a_dropped_file_is_checked_and_its_markup_stays_text(page):
    person = "</script><img src=x onerror=alert(1)>"
    drop = """(texts) => {
      const dataTransfer = new DataTransfer();
      for (const text of texts) dataTransfer.items.add(new File([text], "receipt.html"));
      const event = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
      return document.body.dispatchEvent(event);
    }"""
    text = receipt_page(personal(person), PEMS)
    assert page.evaluate(drop, [text]) is False
    playwright.expect(page.locator(".subject")).to_contain_text(person)
    assert page.locator("img").count() == 0
    page.evaluate(drop, [text, text])
    assert "One file at a time" in page.inner_text("#status")


def test_it_asks_for_nothing_and_its_policy_stops_any_request(spare, checker):
    requests = []
    spare.on("request", lambda request: requests.append(request.url))
    spare.goto(checker)
    assert "genuine" in choose(spare, to_json(personal()))
    assert requests == [checker]
    attempt = """(url) => new Promise((done) => {
      addEventListener("securitypolicyviolation", (event) => done(event.effectiveDirective));
      fetch(url).catch(() => {});
      setTimeout(done, 5000, "allowed");
    })"""
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert spare.evaluate(attempt, f"http://127.0.0.1:{server.getsockname()[1]}/") == "connect-src"


def test_it_says_when_it_cannot_check(spare, checker):
    spare.set_content(checker_page(PEMS))  # A blank page is no secure context.
    playwright.expect(spare.locator("#status")).to_contain_text("secure connection")
    assert spare.locator("#chooser").is_hidden()
    spare.add_init_script(
        "crypto.subtle.importKey = () => Promise.reject(new DOMException('', 'NotSupportedError'))"
    )
    spare.goto(checker)
    playwright.expect(spare.locator("#status")).to_contain_text("Ed25519")
    assert spare.locator("#chooser").is_hidden()

// The page itself. Text only ever enters it as text nodes.

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}
const paragraphs = (lines) => lines.map((line) => element("p", "", line));
const bullets = (lines) => element("ul", "", ...lines.map((line) => element("li", "", line)));
const verdict = (tone, heading, ...lines) => element("div", `verdict ${tone}`, element("h2", "", heading), ...paragraphs(lines));

function shownPart(part, at, all) {
  const place = all.length > 1 ? [element("p", "place", `Part ${at + 1} of ${all.length}`)] : [];
  const subjects = [...part.subject, ...(all.length > 1 ? part.source : [])].map((line) => element("p", "subject", line));
  const header = element("header", "", ...place, element("h2", "", ...part.result), ...subjects);
  const sections = GIVEN.headings.filter(([name]) => part[name].length).map(([name, heading]) => {
    const body = name === "limits" || name === "details" ? [bullets(part[name])] : paragraphs(part[name]);
    return element("section", name, element("h3", "", heading), ...body);
  });
  return element("article", part.tone[0], header, ...sections);
}

function shownAccount({ introduction, parts, cautions }) {
  return [
    verdict("good", "The signature is genuine", "This receipt was signed with a key that this page trusts. Below is what was signed. If the file that you were sent reads differently, go by this."),
    ...paragraphs(introduction),
    ...parts.map(shownPart),
    element("section", "cautions", element("h2", "", GIVEN.cautionsHeading), bullets(cautions)),
  ];
}

function shownRefusal(error) {
  if (!(error instanceof Refusal)) {
    return verdict("open", "The file could not be checked", "The browser could not read it or finish the check. That says nothing about the receipt. Choose the file again, or try another browser.");
  }
  if (error.kind === "unreadable") {
    return verdict("bad", "This file cannot be read as a receipt", error.message, "Choose the .html or .json file just as it was sent to you. A printout or a PDF cannot be checked.");
  }
  return verdict("bad", "This receipt did not pass the check", error.message, "Do not rely on what it says. Make sure that this is the checker of the company that sent it, and ask them for a new copy.");
}

async function start() {
  const [chooser, input, status, shown] = ["chooser", "file", "status", "account"].map((id) => document.getElementById(id));
  const unable = (reason) => status.replaceChildren(verdict("open", "Receipts cannot be checked here", reason));
  // Otherwise the browser would open a dropped page, whose unchecked words could pass for an answer.
  for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
  if (!isSecureContext) {
    return unable("This page was not opened over a secure connection, so the browser will not check signatures. Open it at an address that begins with https://.");
  }
  let keys, latest;
  try {
    keys = await Promise.all(GIVEN.keys.map(importKey));
  } catch {
    return unable("This browser cannot check this kind of signature, which is called Ed25519. Update it, or try another browser.");
  }

  async function check(files) {
    if (!files.length) return;
    const [file] = files, turn = (latest = Symbol());
    shown.replaceChildren();
    if (files.length > 1) return status.replaceChildren(verdict("open", "One file at a time, please", "None of these files was checked."));
    status.replaceChildren(element("p", "", "Checking…"));
    let answer, rest = [];
    try {
      checkSize(file.size);
      [answer, ...rest] = shownAccount(accountOf(await verifyFile(new Uint8Array(await file.arrayBuffer()), keys)));
    } catch (error) {
      answer = shownRefusal(error);
    }
    if (turn !== latest) return;
    status.replaceChildren(answer);
    shown.replaceChildren(...rest);
  }

  input.addEventListener("change", () => {
    check([...input.files]);
    input.value = ""; // So that the same file can be chosen again.
  });
  addEventListener("drop", (event) => check([...event.dataTransfer.files]));
  status.replaceChildren();
  chooser.hidden = false;
}

start();

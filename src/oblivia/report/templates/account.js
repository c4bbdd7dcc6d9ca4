// The facts that choose and fill the sentences, as report/account.py derives them.

const visible = (text) =>
  text.replace(new RegExp(GIVEN.unseen, "g"), (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`);
const grouped = (count) => String(count).replace(/\B(?=([0-9]{3})+$)/g, ",");
const counted = (count, one, many) => `${grouped(count)} ${count === 1n ? one : many}`;
const isOfIndex = (entry) => entry.details.has("store");

function dayOf(time) {
  const found = /^([0-9]{4})-(0[1-9]|1[0-2])-([0-9]{2})/.exec(time);
  return found ? `${Number(found[3])} ${GIVEN.months[found[2] - 1]} ${found[1]}` : `“${time}”`;
}

function say(sentences, facts) {
  const holds = (name) => Boolean(facts[name.replace("!", "")]) !== name.startsWith("!");
  return sentences
    .filter(([when]) => when.split(" ").filter(Boolean).every(holds))
    .map(([, text]) => visible(text.replace(/\{(\w+)\}/g, (_, name) => facts[name])));
}

function partOf({ entry, person, standing, upgrade, readmission, key, evidence }) {
  const { erasure } = entry, agent = entry.details.has("mode"), unit = agent ? "episode" : "record";
  const settled = standing !== "doubtful", ofIndex = isOfIndex(entry);
  const facts = {
    [(standing ?? "batch").replace("-", "_")]: true,
    personal: person !== null,
    person,
    numbered: entry.id_kind === "row",
    agent,
    base_model: entry.details.has("base_model"),
    thing: agent ? "agent" : ofIndex ? "index" : "model",
    of_index: ofIndex,
    unit,
    deleted: !agent && entry.model_sha256 === null && entry.retrained === "exact",
    day: dayOf(entry.time),
    time: entry.time,
    index: String(entry.index),
    action: entry.action,
    ledger: entry.ledger_id.slice(0, 16),
    key: key.fingerprint,
    model: entry.model_sha256,
    export: entry.export_sha256,
    ...(erasure && {
      erasure: true,
      acted: erasure.rows > 0n && (standing === "erased" || standing === null),
      rows: counted(erasure.rows, unit, `${unit}s`),
      people: erasure.people > 0n && entry.id_kind !== "row" && counted(erasure.people, "person", "people"),
      column: erasure.column,
      by_words: erasure.selection === "where" && erasure.column === null,
      restored: erasure.selection === "restore",
      overridden: erasure.accepted,
      method: erasure.method,
      guarantee: erasure.guarantee,
      [erasure.guarantee]: true,
    }),
    ...(erasure?.audit && {
      [erasure.audit.verdict.replace("-", "_")]: true,
      audit: `${erasure.audit.verdict}. ${erasure.audit.reason}`,
    }),
    ...(upgrade && settled && {
      upgraded: true,
      later_day: dayOf(upgrade.time),
      later_model: upgrade.model_sha256,
      later_guarantee: upgrade.retrained,
      later_exact: upgrade.retrained === "exact",
    }),
    ...(readmission && { readmitted: true, readmitted_day: dayOf(readmission.time) }),
    ...(evidence && settled && {
      listed: evidence.includedAt !== null,
      listed_day: dayOf(evidence.includedAt ?? ""),
      unlisted: true,
      unlisted_day: dayOf(evidence.absentAt),
      other_model: evidence.run.model_sha256 !== entry.model_sha256,
      listed_model: evidence.run.model_sha256,
      people_root: evidence.run.roots.people_root,
    }),
  };
  const said = Object.entries(GIVEN.part).map(([section, sentences]) => [section, say(sentences, facts)]);
  return { ...Object.fromEntries(said), limits: erasure && settled ? erasure.limits.map(visible) : [] };
}

function accountOf(claims) {
  const named = claims.filter(({ person }) => person !== null);
  const ids = new Set(named.map(({ person, entry }) => `${entry.id_kind === "row"} ${person}`));
  const indexes = claims.filter(({ entry }) => isOfIndex(entry)).length;
  const facts = {
    several: claims.length > 1,
    parts: grouped(claims.length),
    different_ids: ids.size > 1,
    indexes: indexes > 0,
    models: indexes < claims.length,
  };
  return { introduction: say(GIVEN.introduction, facts), parts: claims.map(partOf), cautions: say(GIVEN.cautions, facts) };
}

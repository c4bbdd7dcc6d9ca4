// From a file's bytes to records, as strictly as core/records.py. JSON.parse would round numbers, and
// keep quiet about a key that is given twice.

class Refusal extends Error {
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}
const unreadable = (message) => new Refusal("unreadable", message);
const failed = (message) => new Refusal("failed", message);

class Numeral {
  constructor(text) {
    this.text = text;
    this.whole = !/[.eE]/.test(text);
  }
}
const MAX_NUMERAL = 4300; // Python reads no longer integer.

function byteText(bytes) {
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192) text += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return text;
}

// The bytes, or null unless the text is their one standard spelling.
function fromBase64(text) {
  let raw;
  try {
    raw = atob(text);
  } catch {
    return null;
  }
  return btoa(raw) === text ? Uint8Array.from(raw, (one) => one.charCodeAt(0)) : null;
}

function signedPart(bytes) {
  const text = byteText(bytes), { page, mark, tag } = GIVEN.embedding;
  if (!new RegExp(page).test(text)) return bytes;
  if ((text.match(new RegExp(mark, "gi")) ?? []).length > 1) throw unreadable("The page holds more than one receipt.");
  const found = new RegExp(tag).exec(text), content = found && fromBase64(found[1]);
  if (!content) throw unreadable("The page holds no signed receipt.");
  return content;
}

// Objects become Maps, and numbers Numerals.
function parseJson(bytes) {
  const broken = () => unreadable("It is not in the form of a receipt, or is not whole.");
  let text, at = 0;
  try {
    text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw broken();
  }
  const next = () => {
    while (at < text.length && " \t\r\n".includes(text[at])) at++;
    return text[at];
  };
  const take = (sign) => next() === sign && ++at > 0;
  const expect = (sign) => {
    if (!take(sign)) throw broken();
  };

  function string() {
    expect('"');
    const start = at - 1;
    while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
    let found;
    try {
      found = JSON.parse(text.slice(start, ++at));
    } catch {
      throw broken();
    }
    if (/\p{Surrogate}/u.test(found)) throw broken();
    return found;
  }

  function members(close, depth, read) {
    if (depth > GIVEN.maxDepth) throw unreadable("It is nested too deeply.");
    if (take(close)) return;
    do read();
    while (take(","));
    expect(close);
  }

  const word = /true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?/y;
  function value(depth) {
    if (next() === '"') return string();
    if (take("[")) {
      const list = [];
      members("]", depth, () => list.push(value(depth + 1)));
      return list;
    }
    if (take("{")) {
      const map = new Map();
      members("}", depth, () => {
        const key = string();
        if (map.has(key)) throw unreadable("It gives a field twice, so two programs could read it differently.");
        expect(":");
        map.set(key, value(depth + 1));
      });
      return map;
    }
    word.lastIndex = at;
    const found = word.exec(text)?.[0];
    if (!found) throw broken();
    at += found.length;
    return /^[tfn]/.test(found) ? JSON.parse(found) : new Numeral(found);
  }

  const whole = value(1);
  if (next() !== undefined) throw broken();
  return whole;
}

function isDate(text) {
  if (!/^(?!0000)[0-9]{4}-[0-9]{2}-[0-9]{2}$/.test(text)) return false;
  const day = new Date(`${text}T00:00:00Z`);
  return !Number.isNaN(day.getTime()) && day.toISOString().startsWith(text);
}

// The value as the shape has it: records become objects, and integers BigInts.
function conform(value, shape) {
  const need = (holds) => {
    if (!holds) throw unreadable("It has a field that no receipt has, lacks one, or has one of the wrong kind.");
  };
  const within = (size) => need(size >= (shape.min ?? size) && size <= (shape.max ?? size));
  switch (shape.is) {
    case "record": {
      need(value instanceof Map);
      const format = value.get("format"), known = shape.fields.format?.values;
      if (known && format instanceof Numeral && Number(format.text) > Math.max(...known)) {
        throw unreadable("It has a later format than this checker reads. Ask its issuer for a newer checker.");
      }
      need(!shape.closed || [...value.keys()].every((name) => Object.hasOwn(shape.fields, name)));
      return Object.fromEntries(Object.entries(shape.fields).map(([name, field]) => {
        if (value.has(name)) return [name, conform(value.get(name), field)];
        need("default" in field);
        return [name, field.is === "map" ? new Map(Object.entries(field.default)) : field.default];
      }));
    }
    case "union":
      for (const option of shape.options) {
        try {
          return conform(value, option);
        } catch (error) {
          if (!(error instanceof Refusal)) throw error;
        }
      }
      return need(false);
    case "list":
      need(Array.isArray(value));
      within(value.length);
      return value.map((item) => conform(item, shape.item));
    case "tuple":
      need(Array.isArray(value) && value.length === shape.items.length);
      return value.map((item, at) => conform(item, shape.items[at]));
    case "map":
      need(value instanceof Map);
      within(value.size);
      return new Map([...value].map(([key, item]) => [conform(key, shape.key), conform(item, shape.value)]));
    case "text":
      need(typeof value === "string" && (!shape.pattern || new RegExp(shape.pattern).test(value)));
      if (shape.min !== null || shape.max !== null) within([...value].length);
      return value;
    case "integer":
      need(value instanceof Numeral && value.whole && value.text.length <= MAX_NUMERAL);
      within(BigInt(value.text));
      return BigInt(value.text);
    case "float":
      need(value instanceof Numeral && Number.isFinite(Number(value.text)));
      return Number(value.text);
    case "choice": {
      const plain = value instanceof Numeral && value.whole ? Number(value.text) : value;
      need(shape.values.includes(plain));
      return plain;
    }
    case "date":
      need(typeof value === "string" && isDate(value));
      return value;
    case "boolean":
      need(typeof value === "boolean");
      return value;
    case "null":
      need(value === null);
      return value;
    case "any":
      if (value instanceof Map || Array.isArray(value)) value.forEach((item) => conform(item, shape));
      else if (value instanceof Numeral) {
        need(value.whole ? value.text.length <= MAX_NUMERAL : Number.isFinite(Number(value.text)));
      }
      return value;
  }
  throw new Error(`The shape ${shape.is} is unknown.`);
}

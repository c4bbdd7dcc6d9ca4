-- SQLite keeps deleted bytes, so no column may ever hold a person's id or anyone's free text.

CREATE TABLE links (
    number INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    workspace TEXT NOT NULL,
    id_name TEXT NOT NULL,
    signing_key TEXT,
    destination TEXT,               -- JSON
    publication TEXT,               -- JSON: what was last published
    ledger_id TEXT NOT NULL,
    ledger_size INTEGER NOT NULL,   -- as last seen
    public_key TEXT NOT NULL,
    linked TEXT NOT NULL,
    unlinked TEXT,
    noun TEXT NOT NULL DEFAULT 'model'
) STRICT;
CREATE UNIQUE INDEX link_names ON links (name) WHERE unlinked IS NULL;

CREATE TABLE requests (
    number INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,       -- a keyed hash of the request's id, which names its file
    content TEXT NOT NULL,          -- one of what was first sent, which recognises a repeat
    subject TEXT,                   -- one of its identifiers, once they are gone
    received TEXT NOT NULL,
    regime TEXT NOT NULL,
    deadline TEXT NOT NULL,
    extended_on TEXT,
    status TEXT NOT NULL,
    closed TEXT
) STRICT;
CREATE INDEX requests_by_deadline ON requests (status, deadline, number);
CREATE INDEX requests_by_number ON requests (status, number);
CREATE INDEX requests_by_receipt ON requests (received);

-- Counts, so that no page has to count the register.
CREATE TABLE tallies (
    status TEXT, deadline TEXT, requests INTEGER NOT NULL, PRIMARY KEY (status, deadline)
) STRICT, WITHOUT ROWID;
CREATE TRIGGER tally_new AFTER INSERT ON requests BEGIN
    INSERT INTO tallies VALUES (new.status, new.deadline, 1) ON CONFLICT DO UPDATE SET requests = requests + 1;
END;
CREATE TRIGGER tally_changed AFTER UPDATE OF status, deadline ON requests BEGIN
    UPDATE tallies SET requests = requests - 1 WHERE status = old.status AND deadline = old.deadline;
    INSERT INTO tallies VALUES (new.status, new.deadline, 1) ON CONFLICT DO UPDATE SET requests = requests + 1;
END;

CREATE TABLE answers (
    request INTEGER REFERENCES requests,
    link INTEGER REFERENCES links,
    person TEXT,                    -- a keyed hash of the id that this model is asked about
    standing TEXT,
    guarantee TEXT,
    entry INTEGER,
    problem TEXT,
    final INTEGER NOT NULL DEFAULT 0,   -- answered with no doubt, and published
    twins TEXT,                     -- the officer's word on them: erase or distinct
    twins_mark TEXT,                -- a keyed hash of the twins that the officer saw
    accept INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (request, link)
) STRICT, WITHOUT ROWID;

CREATE INDEX answers_to_strengthen ON answers (link, guarantee, entry);

-- Keyed hashes of the loose forms of every id that was ever asked about, by which texts are cleaned.
CREATE TABLE asked (mark BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE batches (
    number INTEGER PRIMARY KEY,
    status TEXT NOT NULL,
    actor TEXT NOT NULL,
    queued TEXT NOT NULL,
    started TEXT,
    ended TEXT,
    last_request INTEGER NOT NULL DEFAULT 0,
    requests INTEGER NOT NULL DEFAULT 0,
    closed INTEGER NOT NULL DEFAULT 0,
    steps TEXT NOT NULL DEFAULT '[]'    -- JSON
) STRICT;
CREATE INDEX batches_by_status ON batches (status);

CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    request INTEGER REFERENCES requests,
    subject TEXT                    -- the name of a model, a token, a login or a field
) STRICT;
CREATE INDEX events_by_request ON events (request);

CREATE TABLE accounts (
    number INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,             -- token or user
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    secret_hash TEXT NOT NULL UNIQUE,
    created TEXT NOT NULL,
    revoked TEXT
) STRICT;
CREATE UNIQUE INDEX account_names ON accounts (name) WHERE revoked IS NULL;

CREATE TABLE sessions (
    secret_hash TEXT PRIMARY KEY,
    account INTEGER NOT NULL REFERENCES accounts,
    expires REAL NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE callbacks (
    number INTEGER PRIMARY KEY,
    url TEXT NOT NULL,
    secret TEXT NOT NULL,
    created TEXT NOT NULL,
    removed TEXT
) STRICT;

CREATE TABLE deliveries (
    number INTEGER PRIMARY KEY,
    callback INTEGER NOT NULL REFERENCES callbacks,
    request INTEGER NOT NULL REFERENCES requests,
    created TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'waiting',
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL NOT NULL DEFAULT 0,
    last_result TEXT
) STRICT;
CREATE INDEX deliveries_by_due ON deliveries (status, due);
CREATE INDEX deliveries_by_request ON deliveries (request);

PRAGMA user_version = 1;

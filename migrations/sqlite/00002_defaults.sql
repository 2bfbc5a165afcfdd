-- Replicas of schema 1 must be stopped for this migration.

-- +goose Up
-- Whether the provider was asked to authenticate the person again.
ALTER TABLE sign_ins ADD COLUMN afresh INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN afresh INTEGER NOT NULL DEFAULT 0;

-- An ID token without a groups claim, brought to /idp, used to be stored as "no groups". That cannot be told from
-- a true statement of none, so both become unknown wherever a client could ever bring such a token.
UPDATE identities SET groups_known = FALSE, groups_ms = 0
WHERE groups_known AND group_names = '[]' AND tenant IN (
    SELECT tenant FROM catalog_objects WHERE kind = 'clients' AND body LIKE '%"idp_client_ids"%'
);

-- What a person has chosen for the one address, as JSON. It is empty until they choose.
ALTER TABLE people ADD COLUMN choices TEXT NOT NULL DEFAULT '';

-- The document as it was last fetched, or NULL if none has been since the approval.
ALTER TABLE client_documents ADD COLUMN latest TEXT;

-- What a grant's client registered as, if it is public. An earlier grant gets these at its next refresh.
ALTER TABLE grants ADD COLUMN registration_client_id TEXT NOT NULL DEFAULT '';
ALTER TABLE grants ADD COLUMN registration_name TEXT NOT NULL DEFAULT '';
ALTER TABLE grants ADD COLUMN registration_redirects TEXT NOT NULL DEFAULT ''; -- a digest

-- The registrations of one app share a review.
ALTER TABLE client_reviews ADD COLUMN app TEXT NOT NULL DEFAULT ''; -- their redirects' digest and their name, or empty

-- A change that waits for a second person.
CREATE TABLE proposals (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL, -- that of its receipt
    action     TEXT NOT NULL, -- what its approval is recorded as
    role       TEXT NOT NULL, -- what the second person needs
    server     TEXT NOT NULL, -- empty unless it is about one server alone
    proposer   TEXT NOT NULL,
    email      TEXT NOT NULL,
    revision   INTEGER NOT NULL, -- of the catalog on which it was planned
    changes    TEXT NOT NULL, -- each object before and after; empty if they follow from the terms in details
    details    TEXT NOT NULL,
    digest     TEXT NOT NULL, -- tells the same proposal when it is made again
    created_ms INTEGER NOT NULL,
    PRIMARY KEY (tenant, id)
) STRICT;

-- Any change to a server dropped its proposal, so each of these holds for the latest revision.
-- One manifest could make several under one receipt.
INSERT INTO proposals (tenant, id, action, role, server, proposer, email, revision, changes, details, digest, created_ms)
SELECT p.tenant,
       CASE WHEN p.server = (SELECT min(o.server) FROM server_proposals o WHERE o.tenant = p.tenant AND o.receipt = p.receipt)
            THEN p.receipt ELSE p.receipt || '.' || p.server END,
       'server.approve', 'approver', p.server, p.proposer, p.email,
       (SELECT coalesce(max(r.revision), 0) FROM catalog_revisions r WHERE r.tenant = p.tenant),
       '', '{"terms":' || p.terms || '}', '', p.created_ms
FROM server_proposals p;

DROP TABLE server_proposals;

-- A tool can be shown to one caller otherwise than to the next.
ALTER TABLE tool_states ADD COLUMN shown_to TEXT NOT NULL DEFAULT ''; -- derived from the caller who last saw shown
ALTER TABLE tool_states ADD COLUMN varied_ms INTEGER NOT NULL DEFAULT 0; -- when the server last wavered between forms
ALTER TABLE tool_states ADD COLUMN passed_ms INTEGER NOT NULL DEFAULT 0; -- when an approved form followed shown, or 0

-- The other text that a model reads from each server: its instructions, a tool's metadata, and descriptions.
CREATE TABLE text_pins (
    tenant        TEXT NOT NULL REFERENCES tenants (name),
    server        TEXT NOT NULL,
    kind          TEXT NOT NULL,
    name          TEXT NOT NULL,
    pinned        TEXT NOT NULL, -- the fingerprint first seen, which counts while none has been reviewed
    approved      TEXT NOT NULL, -- the fingerprint of the approved form last seen
    approved_text TEXT NOT NULL,
    approved_for  TEXT NOT NULL, -- derived from the subject who saw it
    waiting       TEXT NOT NULL, -- the fingerprint of a form that is not approved, or empty
    waiting_text  TEXT NOT NULL,
    waiting_for   TEXT NOT NULL,
    changed_ms    INTEGER NOT NULL,
    seen_ms       INTEGER NOT NULL,
    PRIMARY KEY (tenant, server, kind, name)
) STRICT;

-- What the latest probe or inspection found at each server's address, and when the next is due.
CREATE TABLE server_checks (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL, -- as in inspections
    record     TEXT NOT NULL,
    version    TEXT NOT NULL, -- of the server's entry when a replica last claimed its turn
    claimed_ms INTEGER NOT NULL,
    due_ms     INTEGER NOT NULL,
    expires_ms INTEGER NOT NULL,
    writes     INTEGER NOT NULL, -- each rests on the one before
    PRIMARY KEY (tenant, id)
) STRICT;

-- The administrator whose account may read a server's lists while they are away.
CREATE TABLE account_loans (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    server     TEXT NOT NULL,
    upstream   TEXT NOT NULL,
    person     TEXT NOT NULL,
    person_era INTEGER NOT NULL, -- it ends with their access
    created_ms INTEGER NOT NULL,
    PRIMARY KEY (tenant, server)
) STRICT;

-- A device's request for a person's sign-in (RFC 8628). Neither of its codes is stored.
CREATE TABLE device_requests (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL,
    user_code  TEXT NOT NULL, -- derived from it
    role       TEXT NOT NULL, -- the path of the issuer that was asked
    client     TEXT NOT NULL,
    resource   TEXT NOT NULL,
    scope      TEXT NOT NULL,
    bound_key  TEXT NOT NULL, -- the thumbprint of a DPoP key, or empty
    address    TEXT NOT NULL, -- the network that it came from
    status     TEXT NOT NULL, -- pending, allowed or denied
    person     TEXT NOT NULL, -- who answered, or empty
    receipt    TEXT NOT NULL, -- of the answer; after a yes it is also the grant's ID
    created_ms INTEGER NOT NULL,
    polled_ms  INTEGER NOT NULL,
    expires_ms INTEGER NOT NULL,
    PRIMARY KEY (tenant, id)
) STRICT;
CREATE UNIQUE INDEX device_requests_by_code ON device_requests (tenant, user_code);
CREATE INDEX device_requests_by_client ON device_requests (tenant, client, address);
CREATE INDEX device_requests_by_expiry ON device_requests (expires_ms);

-- Each person's token bucket for wrong user codes.
CREATE TABLE device_guesses (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL, -- the person's
    expires_ms INTEGER NOT NULL, -- when the bucket is full again
    PRIMARY KEY (tenant, id)
) STRICT;
CREATE INDEX device_guesses_by_expiry ON device_guesses (expires_ms);

-- What the replicas that serve the one address must share: sessions at servers, subscriptions and mail.
CREATE TABLE hub_state (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL, -- derived from the caller, and from what it is about
    owner      TEXT NOT NULL, -- derived from the caller's session; empty for mail
    sealed     BLOB NOT NULL,
    expires_ms INTEGER NOT NULL,
    PRIMARY KEY (tenant, id)
) STRICT;
CREATE INDEX hub_state_by_owner ON hub_state (owner);
CREATE INDEX hub_state_by_expiry ON hub_state (expires_ms);

-- A used approval keeps its call's key, so that it can be given back if the call is never sent.
ALTER TABLE call_approvals ADD COLUMN spent_by TEXT NOT NULL DEFAULT ''; -- the receipt of the call that used it
DROP INDEX call_approvals_by_call;
CREATE UNIQUE INDEX call_approvals_by_call ON call_approvals (tenant, call_key) WHERE status <> 'used';

-- A replica of schema 1 must not go on deciding by its older checks. Without this column it can
-- neither read the catalog nor commit, so it answers 503.
ALTER TABLE tenants RENAME COLUMN revision TO catalog_revision;

-- When the database was last restored. What was issued earlier may have lost its mark.
ALTER TABLE tenants ADD COLUMN restored_ms INTEGER NOT NULL DEFAULT 0;

-- The one row that /readyz commits.
CREATE TABLE readiness (
    id     INTEGER PRIMARY KEY,
    probes INTEGER NOT NULL,
    filler BLOB -- on SQLite, shows that a disk which was full has room again
) STRICT;

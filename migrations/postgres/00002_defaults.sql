-- Replicas of schema 1 must be stopped for this migration.

-- +goose Up
-- Whether the provider was asked to authenticate the person again.
ALTER TABLE sign_ins ADD COLUMN afresh BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE sessions ADD COLUMN afresh BOOLEAN NOT NULL DEFAULT FALSE;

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
    revision   BIGINT NOT NULL, -- of the catalog on which it was planned
    changes    TEXT NOT NULL, -- each object before and after; empty if they follow from the terms in details
    details    TEXT NOT NULL,
    digest     TEXT NOT NULL, -- tells the same proposal when it is made again
    created_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);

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
ALTER TABLE tool_states ADD COLUMN varied_ms BIGINT NOT NULL DEFAULT 0; -- when the server last wavered between forms
ALTER TABLE tool_states ADD COLUMN passed_ms BIGINT NOT NULL DEFAULT 0; -- when an approved form followed shown, or 0

-- The other text that a model reads from each server: its instructions, a tool's metadata, and descriptions.
CREATE TABLE text_pins (
    tenant        TEXT NOT NULL REFERENCES tenants (name),
    server        TEXT NOT NULL,
    kind          TEXT COLLATE "C" NOT NULL,
    name          TEXT COLLATE "C" NOT NULL,
    pinned        TEXT NOT NULL, -- the fingerprint first seen, which counts while none has been reviewed
    approved      TEXT NOT NULL, -- the fingerprint of the approved form last seen
    approved_text TEXT NOT NULL,
    approved_for  TEXT NOT NULL, -- derived from the subject who saw it
    waiting       TEXT NOT NULL, -- the fingerprint of a form that is not approved, or empty
    waiting_text  TEXT NOT NULL,
    waiting_for   TEXT NOT NULL,
    changed_ms    BIGINT NOT NULL,
    seen_ms       BIGINT NOT NULL,
    PRIMARY KEY (tenant, server, kind, name)
);

-- What the latest probe or inspection found at each server's address, and when the next is due.
CREATE TABLE server_checks (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL, -- as in inspections
    record     TEXT NOT NULL,
    version    TEXT NOT NULL, -- of the server's entry when a replica last claimed its turn
    claimed_ms BIGINT NOT NULL,
    due_ms     BIGINT NOT NULL,
    expires_ms BIGINT NOT NULL,
    writes     BIGINT NOT NULL, -- each rests on the one before
    PRIMARY KEY (tenant, id)
);

-- The administrator whose account may read a server's lists while they are away.
CREATE TABLE account_loans (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    server     TEXT NOT NULL,
    upstream   TEXT NOT NULL,
    person     TEXT NOT NULL,
    person_era BIGINT NOT NULL, -- it ends with their access
    created_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, server)
);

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
    created_ms BIGINT NOT NULL,
    polled_ms  BIGINT NOT NULL,
    expires_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE UNIQUE INDEX device_requests_by_code ON device_requests (tenant, user_code);
CREATE INDEX device_requests_by_client ON device_requests (tenant, client, address);
CREATE INDEX device_requests_by_expiry ON device_requests (expires_ms);

-- Each person's token bucket for wrong user codes.
CREATE TABLE device_guesses (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL, -- the person's
    expires_ms BIGINT NOT NULL, -- when the bucket is full again
    PRIMARY KEY (tenant, id)
);
CREATE INDEX device_guesses_by_expiry ON device_guesses (expires_ms);

-- What the replicas that serve the one address must share: sessions at servers, subscriptions and mail.
CREATE TABLE hub_state (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL, -- derived from the caller, and from what it is about
    owner      TEXT NOT NULL, -- derived from the caller's session; empty for mail
    sealed     BYTEA NOT NULL,
    expires_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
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
ALTER TABLE tenants ADD COLUMN restored_ms BIGINT NOT NULL DEFAULT 0;

-- The one row that /readyz commits.
CREATE TABLE readiness (
    id     BIGINT PRIMARY KEY,
    probes BIGINT NOT NULL,
    filler BYTEA -- on SQLite, shows that a disk which was full has room again
);

-- The function has a new name for the same reason as the column.
DROP FUNCTION commit_batch;

-- commit_entries checks and writes a batch of the ledger, and returns the entries that it refused.
-- It is a function so that its plan is kept: a prepared statement does not survive PgBouncer.
-- The plan may be made while the tables are empty, so it is held to their keys.
--
-- The marks are inserted without ON CONFLICT on purpose. If another replica commits the same mark
-- first, the whole call fails and is made again, so no entry is ever half written. Inserting in
-- order avoids deadlocks. Each argument is a column: of the entries with their receipts, of their marks,
-- or of their restatements. mark_entry and restated_entry count entries from 1.
-- +goose StatementBegin
CREATE FUNCTION commit_entries(
    entry_tenant text[],
    entry_revision bigint[],
    entry_person text[],
    entry_person_version bigint[],
    receipt_id text[],
    receipt_time_ms bigint[],
    receipt_action text[],
    receipt_outcome text[],
    receipt_reason text[],
    receipt_subject text[],
    receipt_client text[],
    receipt_server text[],
    receipt_trace_id text[],
    receipt_body text[],
    entry_era bigint[],
    receipt_grant_id text[],
    receipt_expires_ms bigint[],
    receipt_leaf bytea[],
    mark_entry bigint[],
    mark_tenant text[],
    mark_digest bytea[],
    mark_expires_ms bigint[],
    mark_check_only boolean[],
    restated_entry bigint[],
    restated_issuer text[],
    restated_issuer_tenant text[],
    restated_subject text[],
    restated_asserted_ms bigint[],
    restated_groups_ms bigint[]
) RETURNS TABLE (refused bigint, spent bytea) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    refusals bigint[];
    digests  bytea[];
    i        bigint;
BEGIN
    -- It waits for a migration before it holds any table. See migrationLockID in internal/store.
    PERFORM pg_advisory_xact_lock_shared(x'617574687a6d'::bigint);

    SELECT coalesce(array_agg(n), '{}'), coalesce(array_agg(digest), '{}') INTO refusals, digests FROM (
        SELECT n, NULL::bytea AS digest
        FROM unnest(entry_tenant, entry_revision, entry_era, entry_person, entry_person_version)
        WITH ORDINALITY AS e (tenant, revision, era, person, version, n)
        WHERE (SELECT t.catalog_revision = e.revision AND t.era = e.era FROM tenants t WHERE t.name = e.tenant)
              IS NOT TRUE
           OR e.person <> '' AND
              (SELECT version FROM people WHERE tenant = e.tenant AND id = e.person) IS DISTINCT FROM e.version
        UNION ALL
        SELECT n, digest FROM unnest(mark_entry, mark_tenant, mark_digest) AS m (n, tenant, digest)
        WHERE (SELECT true FROM marks WHERE tenant = m.tenant AND digest = m.digest)
    ) AS faults;

    -- A batch never waits for a person's row: the entry is refused, and comes back on its own.
    FOR r IN 1 .. coalesce(cardinality(restated_entry), 0) LOOP
        i := restated_entry[r];
        CONTINUE WHEN i = ANY (refusals);
        UPDATE people SET version = version + 1 WHERE tenant = entry_tenant[i] AND id = (
            SELECT id FROM people
            WHERE tenant = entry_tenant[i] AND id = entry_person[i] AND version = entry_person_version[i]
            FOR NO KEY UPDATE SKIP LOCKED);
        IF FOUND THEN
            UPDATE identities SET asserted_ms = restated_asserted_ms[r], groups_ms = restated_groups_ms[r]
            WHERE tenant = entry_tenant[i] AND issuer = restated_issuer[r]
              AND issuer_tenant = restated_issuer_tenant[r] AND subject = restated_subject[r];
        ELSE
            refusals := refusals || i;
            digests := array_append(digests, NULL);
        END IF;
    END LOOP;

    IF false = ANY (mark_check_only) THEN
        INSERT INTO marks (tenant, digest, expires_ms)
        SELECT tenant, digest, expires_ms
        FROM unnest(mark_entry, mark_tenant, mark_digest, mark_expires_ms, mark_check_only)
        AS m (n, tenant, digest, expires_ms, check_only)
        WHERE NOT check_only AND n <> ALL (refusals) ORDER BY tenant, digest;
    END IF;

    WITH entry AS (
        SELECT * FROM unnest(entry_tenant, receipt_id, receipt_time_ms, receipt_action, receipt_outcome,
            receipt_reason, receipt_subject, receipt_client, receipt_server, receipt_trace_id, receipt_body,
            receipt_grant_id, receipt_expires_ms, receipt_leaf) WITH ORDINALITY
        AS e (tenant, id, time_ms, action, outcome, reason, subject, client, server, trace_id, body, grant_id,
            expires_ms, leaf, n)
        WHERE id <> '' AND n <> ALL (refusals)
    ), written AS (
        INSERT INTO receipts (tenant, id, time_ms, action, outcome, reason, subject, client, server, trace_id,
            grant_id, expires_ms, body)
        SELECT tenant, id, time_ms, action, outcome, reason, subject, client, server, trace_id, grant_id, expires_ms,
            body FROM entry
    )
    INSERT INTO log_queue (tenant, leaves)
    SELECT tenant, string_agg(leaf, ''::bytea ORDER BY n) FROM entry GROUP BY tenant;

    IF cardinality(refusals) > 0 THEN
        RETURN QUERY SELECT * FROM unnest(refusals, digests);
    END IF;
END $$;
-- +goose StatementEnd

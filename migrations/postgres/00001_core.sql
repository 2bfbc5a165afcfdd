-- Times are Unix milliseconds, so that both databases compare them alike.

-- +goose Up
CREATE TABLE tenants (
    name       TEXT PRIMARY KEY,
    revision   BIGINT NOT NULL, -- of the catalog
    era        BIGINT NOT NULL DEFAULT 0, -- rises with each change to suspensions, cutoffs and signing keys
    served_at  TEXT NOT NULL,   -- the --issuer of the latest start
    created_ms BIGINT NOT NULL
);

CREATE TABLE signing_keys (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL,
    purpose    TEXT NOT NULL,
    algorithm  TEXT NOT NULL,
    sealed     BYTEA NOT NULL, -- PKCS #8, encrypted under the master key
    created_ms BIGINT NOT NULL,
    signs_ms   BIGINT NOT NULL DEFAULT 0, -- when it starts to sign
    ends_ms    BIGINT NOT NULL DEFAULT 0, -- when it stops; 0 until it has a successor
    PRIMARY KEY (tenant, id)
);

CREATE TABLE catalog_revisions (
    tenant   TEXT NOT NULL REFERENCES tenants (name),
    revision BIGINT NOT NULL,
    author   TEXT NOT NULL,
    receipt  TEXT NOT NULL,
    changes  BIGINT NOT NULL, -- how many objects it changed
    time_ms  BIGINT NOT NULL,
    PRIMARY KEY (tenant, revision)
);

-- A row is one version of one object, in force from since_revision up to but
-- not including until_revision.
CREATE TABLE catalog_objects (
    tenant         TEXT NOT NULL REFERENCES tenants (name),
    kind           TEXT NOT NULL,
    name           TEXT NOT NULL,
    since_revision BIGINT NOT NULL,
    until_revision BIGINT,
    body           TEXT NOT NULL,
    secrets        TEXT NOT NULL, -- never a secret in clear
    PRIMARY KEY (tenant, kind, name, since_revision)
);
CREATE INDEX superseded_objects ON catalog_objects (tenant, until_revision) WHERE until_revision IS NOT NULL;

-- What start-up last applied, so that a restart undoes no later change.
CREATE TABLE catalog_seeds (
    tenant   TEXT NOT NULL REFERENCES tenants (name),
    kind     TEXT NOT NULL,
    name     TEXT NOT NULL,
    digest   TEXT NOT NULL,
    revision BIGINT NOT NULL, -- the catalog once it was applied
    PRIMARY KEY (tenant, kind, name)
);

CREATE TABLE people (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL,
    version    BIGINT NOT NULL, -- rises with each change to identities or addresses
    era        BIGINT NOT NULL DEFAULT 0, -- rises each time that all their access is ended
    ended_ms   BIGINT NOT NULL DEFAULT 0,
    created_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);

CREATE TABLE identities (
    tenant        TEXT NOT NULL,
    issuer        TEXT NOT NULL,
    issuer_tenant TEXT NOT NULL,
    subject       TEXT NOT NULL,
    person        TEXT NOT NULL,
    email         TEXT NOT NULL,
    by_email      BOOLEAN NOT NULL,
    group_names   TEXT NOT NULL,
    groups_known  BOOLEAN NOT NULL,
    groups_ms     BIGINT NOT NULL,
    asserted_ms   BIGINT NOT NULL,
    PRIMARY KEY (tenant, issuer, subject, issuer_tenant),
    FOREIGN KEY (tenant, person) REFERENCES people (tenant, id)
);
CREATE INDEX identities_by_person ON identities (tenant, person);

CREATE TABLE addresses (
    tenant TEXT NOT NULL,
    email  TEXT NOT NULL,
    person TEXT NOT NULL,
    PRIMARY KEY (tenant, email),
    FOREIGN KEY (tenant, person) REFERENCES people (tenant, id)
);
CREATE INDEX addresses_by_person ON addresses (tenant, person);

-- What providers push by SCIM. A deleted user stays, without its profile, so that its person stays deactivated.
CREATE TABLE scim_users (
    tenant      TEXT NOT NULL,
    id          TEXT NOT NULL, -- sorts by time
    issuer      TEXT NOT NULL,
    external_id TEXT NOT NULL,
    name_key    TEXT NOT NULL, -- userName in lower case
    active      BOOLEAN NOT NULL,
    deleted     BOOLEAN NOT NULL,
    profile     TEXT NOT NULL,
    created_ms  BIGINT NOT NULL,
    modified_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX scim_users_by_name ON scim_users (tenant, issuer, name_key, id);
CREATE INDEX scim_users_by_external_id ON scim_users (tenant, issuer, external_id, id);

-- For filters, in lower case.
CREATE TABLE scim_emails (
    tenant  TEXT NOT NULL,
    user_id TEXT NOT NULL,
    type    TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (tenant, user_id, type, value)
);
CREATE INDEX scim_emails_by_value ON scim_emails (tenant, value, type, user_id);

-- The subjects and addresses by which a user can be linked to a person.
CREATE TABLE scim_keys (
    tenant  TEXT NOT NULL,
    value   TEXT NOT NULL,
    issuer  TEXT NOT NULL,
    kind    TEXT NOT NULL, -- a value of scim.link
    user_id TEXT NOT NULL,
    PRIMARY KEY (tenant, value, issuer, kind)
);
CREATE INDEX scim_keys_by_user ON scim_keys (tenant, user_id, kind, value, issuer);

CREATE TABLE scim_groups (
    tenant       TEXT NOT NULL,
    id           TEXT NOT NULL, -- sorts by time
    issuer       TEXT NOT NULL,
    external_id  TEXT NOT NULL,
    display_name TEXT NOT NULL,
    name_key     TEXT NOT NULL, -- display_name in lower case
    created_ms   BIGINT NOT NULL,
    modified_ms  BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX scim_groups_by_name ON scim_groups (tenant, issuer, display_name, id);
CREATE INDEX scim_groups_by_name_key ON scim_groups (tenant, issuer, name_key, id);
CREATE INDEX scim_groups_by_external_id ON scim_groups (tenant, issuer, external_id, id);

CREATE TABLE scim_members (
    tenant   TEXT NOT NULL,
    group_id TEXT NOT NULL,
    user_id  TEXT NOT NULL,
    PRIMARY KEY (tenant, group_id, user_id)
);
CREATE INDEX scim_members_by_user ON scim_members (tenant, user_id, group_id);

-- receipts and marks have no foreign key: it would lock the tenant's row on
-- every token request.
CREATE TABLE receipts (
    tenant   TEXT COLLATE "C" NOT NULL,
    id       TEXT COLLATE "C" NOT NULL, -- sorts by time
    time_ms  BIGINT NOT NULL,
    action   TEXT COLLATE "C" NOT NULL,
    outcome  TEXT NOT NULL,
    reason   TEXT NOT NULL,
    subject  TEXT COLLATE "C" NOT NULL,
    client   TEXT COLLATE "C" NOT NULL,
    server   TEXT COLLATE "C" NOT NULL,
    trace_id TEXT COLLATE "C" NOT NULL,
    grant_id TEXT COLLATE "C" NOT NULL DEFAULT '', -- empty if it began its grant, which has the same ID
    expires_ms BIGINT NOT NULL DEFAULT 0, -- of the token that was issued
    body     TEXT NOT NULL, -- the whole receipt as JSON; the other columns are for searching
    PRIMARY KEY (tenant, id)
);
CREATE INDEX receipts_by_server ON receipts (tenant, server, id);
CREATE INDEX receipts_by_subject ON receipts (tenant, subject, id);
CREATE INDEX receipts_by_expiry ON receipts (tenant, expires_ms) WHERE expires_ms > 0;
-- A token that is granted costs nothing in these, unless its request named a trace.
CREATE INDEX receipts_by_trace ON receipts (tenant, trace_id, id) WHERE trace_id <> '';
CREATE INDEX receipts_by_grant ON receipts (tenant, grant_id, id) WHERE grant_id <> '';
CREATE INDEX refusals ON receipts (tenant, id) WHERE outcome = 'deny';
CREATE INDEX receipts_by_action ON receipts (tenant, action, id) WHERE action NOT LIKE 'token.%';

-- The audit log. Each commit of receipts queues their IDs and hashes, 48 bytes a receipt.
CREATE TABLE log_queue (
    tenant TEXT COLLATE "C" NOT NULL,
    n      BIGINT GENERATED BY DEFAULT AS IDENTITY,
    leaves BYTEA NOT NULL CHECK (length(leaves) > 0 AND length(leaves) % 48 = 0),
    PRIMARY KEY (tenant, n)
);

CREATE TABLE log_segments (
    tenant      TEXT COLLATE "C" NOT NULL,
    after_index BIGINT NOT NULL,
    last_index  BIGINT NOT NULL,
    oldest_ms   BIGINT NOT NULL,
    newest_ms   BIGINT NOT NULL,
    subtrees    BYTEA, -- the tree before these leaves
    leaves      BYTEA NOT NULL,
    checkpoint  TEXT NOT NULL, -- signed: the tree after them
    PRIMARY KEY (tenant, last_index)
);
CREATE INDEX log_segments_by_time ON log_segments (tenant, newest_ms, oldest_ms, after_index, last_index);

-- Hashes do not compress.
ALTER TABLE log_queue ALTER leaves SET STORAGE EXTERNAL;
ALTER TABLE log_segments ALTER leaves SET STORAGE EXTERNAL;

CREATE TABLE log_heads (
    tenant     TEXT PRIMARY KEY,
    checkpoint TEXT NOT NULL,
    subtrees   BYTEA
);

-- Requests for access by the hour, and each server's last use, up to tally_progress.
CREATE TABLE tallies (
    tenant   TEXT NOT NULL,
    hour_ms  BIGINT NOT NULL,
    outcome  TEXT NOT NULL,
    reason   TEXT NOT NULL,
    requests BIGINT NOT NULL,
    PRIMARY KEY (tenant, hour_ms, outcome, reason)
);

CREATE TABLE server_uses (
    tenant  TEXT NOT NULL,
    server  TEXT NOT NULL,
    last_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, server)
);

CREATE TABLE tally_progress (
    tenant  TEXT PRIMARY KEY,
    receipt TEXT NOT NULL -- the last that was counted
);

-- The outbox: events that a webhook has not taken yet.
CREATE TABLE webhook_deliveries (
    tenant     TEXT NOT NULL,
    webhook    TEXT NOT NULL,
    id         TEXT NOT NULL,
    body       TEXT NOT NULL,
    attempts   BIGINT NOT NULL,
    due_ms     BIGINT NOT NULL, -- the next attempt, or the end of a lease
    expires_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, webhook, id)
);
CREATE INDEX webhook_deliveries_by_due ON webhook_deliveries (due_ms);
CREATE INDEX webhook_deliveries_by_expiry ON webhook_deliveries (expires_ms);

-- Each webhook's last delivery and last failure. A time of 0 is never.
CREATE TABLE webhook_outcomes (
    tenant       TEXT NOT NULL,
    webhook      TEXT NOT NULL,
    delivered_ms BIGINT NOT NULL,
    failed_ms    BIGINT NOT NULL,
    cause        TEXT NOT NULL,
    PRIMARY KEY (tenant, webhook)
);

CREATE TABLE marks (
    tenant     TEXT COLLATE "C" NOT NULL,
    digest     BYTEA NOT NULL,
    expires_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, digest)
);
CREATE INDEX marks_by_expiry ON marks (expires_ms);

-- commit_batch checks and writes a batch of the ledger, and returns the entries that it refused.
-- It is a function so that its plan is kept: a prepared statement does not survive PgBouncer.
-- The plan may be made while the tables are empty, so it is held to their keys.
--
-- The marks are inserted without ON CONFLICT on purpose. If another replica commits the same mark
-- first, the whole call fails and is made again, so no entry is ever half written. Inserting in
-- order avoids deadlocks. The arguments are columns: of the entries ($1), their marks ($19) and their restatements ($24).
-- +goose StatementBegin
CREATE FUNCTION commit_batch(
    text[], bigint[], text[], bigint[], text[], bigint[], text[], text[], text[],
    text[], text[], text[], text[], text[], bigint[], text[], bigint[], bytea[],
    bigint[], text[], bytea[], bigint[], boolean[],
    bigint[], text[], text[], text[], bigint[], bigint[]
) RETURNS TABLE (refused bigint, spent bytea) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    refusals bigint[];
    digests  bytea[];
    i        bigint;
BEGIN
    SELECT coalesce(array_agg(n), '{}'), coalesce(array_agg(digest), '{}') INTO refusals, digests FROM (
        SELECT n, NULL::bytea AS digest FROM unnest($1, $2, $15, $3, $4) WITH ORDINALITY AS e (tenant, revision, era, person, version, n)
        WHERE (SELECT revision = e.revision AND era = e.era FROM tenants WHERE name = e.tenant) IS NOT TRUE
           OR e.person <> '' AND
              (SELECT version FROM people WHERE tenant = e.tenant AND id = e.person) IS DISTINCT FROM e.version
        UNION ALL
        SELECT n, digest FROM unnest($19, $20, $21) AS m (n, tenant, digest)
        WHERE (SELECT true FROM marks WHERE tenant = m.tenant AND digest = m.digest)
    ) AS faults;

    -- A batch never waits for a person's row: the entry is refused, and comes back on its own.
    FOR r IN 1 .. coalesce(cardinality($24), 0) LOOP
        i := $24[r];
        CONTINUE WHEN i = ANY (refusals);
        UPDATE people SET version = version + 1 WHERE tenant = $1[i] AND id = (
            SELECT id FROM people WHERE tenant = $1[i] AND id = $3[i] AND version = $4[i] FOR NO KEY UPDATE SKIP LOCKED);
        IF FOUND THEN
            UPDATE identities SET asserted_ms = $28[r], groups_ms = $29[r]
            WHERE tenant = $1[i] AND issuer = $25[r] AND issuer_tenant = $26[r] AND subject = $27[r];
        ELSE
            refusals := refusals || i;
            digests := array_append(digests, NULL);
        END IF;
    END LOOP;

    IF false = ANY ($23) THEN
        INSERT INTO marks (tenant, digest, expires_ms)
        SELECT tenant, digest, expires_ms FROM unnest($19, $20, $21, $22, $23) AS m (n, tenant, digest, expires_ms, check_only)
        WHERE NOT check_only AND n <> ALL (refusals) ORDER BY tenant, digest;
    END IF;

    WITH entry AS (
        SELECT * FROM unnest($1, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $16, $17, $18) WITH ORDINALITY
        AS e (tenant, id, time_ms, action, outcome, reason, subject, client, server, trace_id, body, grant_id, expires_ms, leaf, n)
        WHERE id <> '' AND n <> ALL (refusals)
    ), written AS (
        INSERT INTO receipts (tenant, id, time_ms, action, outcome, reason, subject, client, server, trace_id, grant_id, expires_ms, body)
        SELECT tenant, id, time_ms, action, outcome, reason, subject, client, server, trace_id, grant_id, expires_ms, body FROM entry
    )
    INSERT INTO log_queue (tenant, leaves) SELECT tenant, string_agg(leaf, ''::bytea ORDER BY n) FROM entry GROUP BY tenant;

    IF cardinality(refusals) > 0 THEN
        RETURN QUERY SELECT * FROM unnest(refusals, digests);
    END IF;
END $$;
-- +goose StatementEnd

CREATE TABLE console_tickets (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    digest     BYTEA NOT NULL,
    kind       TEXT NOT NULL, -- link or session
    subject    TEXT NOT NULL,
    expires_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, digest)
);

-- A sign-in that waits for the provider's answer.
CREATE TABLE sign_ins (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL, -- derived from the secret that the browser holds
    provider   TEXT NOT NULL,
    sealed     BYTEA NOT NULL, -- the page to return to, encrypted
    expires_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX sign_ins_by_expiry ON sign_ins (expires_ms);

CREATE TABLE sessions (
    tenant     TEXT NOT NULL,
    id         TEXT NOT NULL, -- derived from the secret that the browser holds
    first_id   TEXT NOT NULL, -- of this person's first session in the browser
    person     TEXT NOT NULL,
    provider   TEXT NOT NULL,
    person_era BIGINT NOT NULL,
    auth_time  BIGINT NOT NULL, -- in seconds, or 0 if the provider did not say
    created_ms BIGINT NOT NULL,
    expires_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, id),
    FOREIGN KEY (tenant, person) REFERENCES people (tenant, id)
);
CREATE INDEX sessions_by_expiry ON sessions (expires_ms);

CREATE TABLE consents (
    tenant        TEXT NOT NULL,
    person        TEXT NOT NULL,
    client        TEXT NOT NULL,
    session       TEXT NOT NULL,
    redirect_host TEXT NOT NULL,
    resource      TEXT NOT NULL, -- empty for all servers
    scopes        TEXT NOT NULL,
    expires_ms    BIGINT NOT NULL,
    PRIMARY KEY (tenant, person, client, session, redirect_host, resource)
);
CREATE INDEX consents_by_expiry ON consents (expires_ms);

-- A grant that began with an authorization code, or a standing delegation. Its code,
-- refresh tokens and handle are derived from the row, and not stored.
CREATE TABLE grants (
    tenant        TEXT NOT NULL,
    id            TEXT COLLATE "C" NOT NULL,
    person        TEXT NOT NULL,
    client        TEXT NOT NULL,
    client_name   TEXT NOT NULL,
    via           TEXT NOT NULL,
    provider      TEXT NOT NULL,
    resource      TEXT NOT NULL,
    scope         TEXT NOT NULL,
    redirect_uri  TEXT NOT NULL,
    challenge     TEXT NOT NULL,
    nonce         TEXT NOT NULL,
    bound_key     TEXT NOT NULL, -- the thumbprint of a DPoP key, or empty
    auth_time     BIGINT NOT NULL,
    tenant_era    BIGINT NOT NULL,
    person_era    BIGINT NOT NULL,
    generation    BIGINT NOT NULL, -- 0 until the code is redeemed, then that of the newest refresh token
    rotations     TEXT NOT NULL,   -- when the latest refresh tokens were replaced
    created_ms    BIGINT NOT NULL,
    used_ms       BIGINT NOT NULL,
    expires_ms    BIGINT NOT NULL,
    PRIMARY KEY (tenant, id),
    FOREIGN KEY (tenant, person) REFERENCES people (tenant, id)
);
CREATE INDEX grants_by_person ON grants (tenant, person);
CREATE INDEX standing_by_workload ON grants (tenant, client, id) WHERE via = 'standing';
CREATE INDEX grants_by_client ON grants (tenant, client);
CREATE INDEX grants_by_expiry ON grants (expires_ms);

CREATE TABLE suspensions (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL, -- of its receipt
    target     TEXT NOT NULL,
    covers     TEXT NOT NULL, -- each name by which the target is recognised
    reason     TEXT NOT NULL,
    author     TEXT NOT NULL,
    role       TEXT NOT NULL, -- what it takes to lift it
    created_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);

-- What a target had a hand in before an era has ended.
CREATE TABLE cutoffs (
    tenant TEXT NOT NULL REFERENCES tenants (name),
    target TEXT NOT NULL,
    era    BIGINT NOT NULL,
    PRIMARY KEY (tenant, target)
);

CREATE TABLE registrations (
    tenant      TEXT NOT NULL REFERENCES tenants (name),
    id          TEXT NOT NULL,
    description TEXT NOT NULL,
    expires_ms  BIGINT, -- null once it has been used
    PRIMARY KEY (tenant, id)
);
CREATE INDEX registrations_by_expiry ON registrations (expires_ms);

-- The approved copy of a listed client's metadata document.
CREATE TABLE client_documents (
    tenant      TEXT NOT NULL REFERENCES tenants (name),
    id          TEXT NOT NULL,
    description TEXT NOT NULL,
    fetched_ms  BIGINT NOT NULL, -- when a good document was last fetched
    PRIMARY KEY (tenant, id)
);

CREATE TABLE client_reviews (
    tenant      TEXT NOT NULL REFERENCES tenants (name),
    id          TEXT NOT NULL,
    description TEXT NOT NULL,
    asked_by    TEXT NOT NULL, -- a person's ID, or empty for a change to a listed client
    email       TEXT NOT NULL,
    dismissed   BOOLEAN NOT NULL,
    created_ms  BIGINT NOT NULL,
    expires_ms  BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);

-- What an upstream's provider gave: a person's connection, or a credential that is kept until near its end.
CREATE TABLE credentials (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    upstream   TEXT NOT NULL,
    owner      TEXT NOT NULL,   -- a subject, or empty if all callers share it
    variant    TEXT NOT NULL,   -- a digest of what was asked for
    recipient  TEXT NOT NULL,   -- a digest of who gave it, and alone may be sent it
    asked      TEXT NOT NULL,
    granted    TEXT NOT NULL,
    sealed     BYTEA,           -- null before the first token, and once the provider has ended it
    version    TEXT NOT NULL,   -- changes with each write, and is never used again
    lease_ms   BIGINT NOT NULL, -- until when one replica alone may ask the provider
    renew_ms   BIGINT NOT NULL,
    ends_ms    BIGINT NOT NULL,
    failure    TEXT NOT NULL,
    created_ms BIGINT NOT NULL,
    used_ms    BIGINT NOT NULL,
    expires_ms BIGINT,          -- null for a connection
    PRIMARY KEY (tenant, upstream, owner, variant)
);
CREATE INDEX connections_by_person ON credentials (tenant, owner) WHERE expires_ms IS NULL;
CREATE INDEX credentials_by_expiry ON credentials (expires_ms);

CREATE TABLE upstream_failures (
    tenant   TEXT NOT NULL REFERENCES tenants (name),
    upstream TEXT NOT NULL,
    cause    TEXT NOT NULL,
    time_ms  BIGINT NOT NULL,
    PRIMARY KEY (tenant, upstream)
);

-- Our registration at the authorization server of another company's MCP server.
CREATE TABLE upstream_clients (
    tenant   TEXT NOT NULL REFERENCES tenants (name),
    upstream TEXT NOT NULL,
    sealed   BYTEA NOT NULL,
    PRIMARY KEY (tenant, upstream)
);

-- Who wants a server approved, and on what terms.
CREATE TABLE server_proposals (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    server     TEXT NOT NULL,
    proposer   TEXT NOT NULL,
    email      TEXT NOT NULL,
    terms      TEXT NOT NULL,
    receipt    TEXT NOT NULL, -- changes with the proposal, and so names it
    created_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, server)
);

-- An employee's wish for a server.
CREATE TABLE server_requests (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL,
    person     TEXT NOT NULL,
    email      TEXT NOT NULL,
    url        TEXT NOT NULL,
    reason     TEXT NOT NULL,
    status     TEXT NOT NULL, -- waiting, approved or declined
    answer     TEXT NOT NULL,
    created_ms BIGINT NOT NULL,
    expires_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX requests_by_person ON server_requests (tenant, person);

-- What was last read from an MCP server.
CREATE TABLE inspections (
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    id         TEXT NOT NULL, -- a digest of its canonical URL
    body       TEXT NOT NULL,
    expires_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);

-- What each server last showed of each tool.
CREATE TABLE tool_states (
    tenant        TEXT NOT NULL REFERENCES tenants (name),
    server        TEXT NOT NULL,
    name          TEXT COLLATE "C" NOT NULL,
    version       TEXT NOT NULL,
    shown         TEXT NOT NULL, -- the fingerprint of definition
    definition    TEXT NOT NULL,
    pinned        TEXT NOT NULL, -- as it was first seen, for a contract with no fingerprints
    last_approved TEXT NOT NULL,
    changed_ms    BIGINT NOT NULL,
    seen_ms       BIGINT NOT NULL,
    PRIMARY KEY (tenant, server, name)
);

-- Each form of a tool that has been approved, for the receipts that name it.
CREATE TABLE tool_definitions (
    tenant      TEXT NOT NULL REFERENCES tenants (name),
    fingerprint TEXT NOT NULL,
    definition  TEXT NOT NULL,
    PRIMARY KEY (tenant, fingerprint)
);

CREATE TABLE call_rates (
    tenant     TEXT NOT NULL,
    id         TEXT NOT NULL,
    full_us    BIGINT NOT NULL, -- when the allowance will be whole again
    expires_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX call_rates_by_expiry ON call_rates (expires_ms);

CREATE TABLE call_keys (
    tenant     TEXT NOT NULL,
    id         TEXT NOT NULL, -- derived from an idempotency key
    digest     TEXT NOT NULL,
    calls      BIGINT NOT NULL,
    expires_ms BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX call_keys_by_expiry ON call_keys (expires_ms);

CREATE TABLE call_approvals (
    tenant         TEXT NOT NULL REFERENCES tenants (name),
    id             TEXT COLLATE "C" NOT NULL, -- of the receipt that first asked
    call_key       TEXT NOT NULL, -- the same for the same call, and the id once it is used
    server         TEXT NOT NULL,
    tool           TEXT NOT NULL,
    fingerprint    TEXT NOT NULL,
    subject        TEXT NOT NULL,
    email          TEXT NOT NULL,
    client         TEXT NOT NULL,
    actors         TEXT NOT NULL,
    trace_id       TEXT NOT NULL,
    sealed         BYTEA, -- the arguments, encrypted
    status         TEXT NOT NULL,
    approver       TEXT NOT NULL,
    approver_email TEXT NOT NULL,
    approver_era   BIGINT NOT NULL,
    created_ms     BIGINT NOT NULL,
    expires_ms     BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE UNIQUE INDEX call_approvals_by_call ON call_approvals (tenant, call_key);
CREATE INDEX call_approvals_by_subject ON call_approvals (tenant, subject);
CREATE INDEX call_approvals_by_expiry ON call_approvals (expires_ms);

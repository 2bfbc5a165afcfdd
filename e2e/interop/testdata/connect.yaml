version: 1

settings:
  dpop_nonce: true

clients:
  - id: authz-connect
    grants: [authorization_code, refresh_token, id_jag, device_code]
    redirect_uris: ["http://127.0.0.1/callback"]
    require_dpop: true

servers:
  - name: sessions
    approved: true
    require_dpop: true
    backend: {url: "${SESSIONS_URL}"}
    tools: [{name: echo, risk: read}, {name: wait, risk: read}, {name: ask, risk: read}]
    resources: [{prefix: "note://", scope: read}]
  - name: stateless
    approved: true
    require_dpop: true
    backend: {url: "${STATELESS_URL}"}
    tools: [{name: echo, risk: read}, {name: wait, risk: read}, {name: ask, risk: read}]
    resources: [{prefix: "note://", scope: read}]
  - name: brief
    approved: true
    require_dpop: true
    token_lifetime: 2s
    backend: {url: "${STATELESS_URL}"}
    tools: [{name: echo, risk: read}]
  - name: closed
    approved: true
    backend: {url: "${STATELESS_URL}"}
  - name: vault
    url: ${VAULT_URL}
    approved: true
    require_dpop: true
    client: guarded-servers
    scopes: [vault.read, vault.write]
    tools: [{name: read, risk: read, scope: vault.read}, {name: write, risk: write, scope: vault.write}]

rules:
  - {name: bound, effect: allow, who: ["group:support"], servers: [sessions, stateless, brief, vault], scopes: ["*"]}

# One backend is served, and the other is behind a gateway. The test adds every tool and prompt that they list.
version: 1

clients:
  - {id: suite, secret: "${SUITE_SECRET}", grants: [client_credentials]}
  - {id: gateway, secret: "${GATEWAY_SECRET}", grants: [token_exchange]}

servers:
  - name: served
    backend: {url: "${SERVED_BACKEND}"}
    approved: true
    roots: true
    tools: [TOOLS]
    prompts: [PROMPTS]
    resources: [{prefix: "test://"}]
  - name: gateway
    url: ${GATEWAY_RESOURCE}
    client: gateway
    approved: true
    roots: true
    tools: [TOOLS]
    prompts: [PROMPTS]
    resources: [{prefix: "test://"}]

rules:
  - {name: suite-reads, effect: allow, who: ["client:suite"], servers: ["*"], scopes: [read]}

package bench

import (
	"fmt"
	"testing"

	"github.com/authz/authz/e2e/internal/rig"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testdb"
)

const (
	gatewayURL = "https://mcp.example.com/front"
	searchCall = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", ` +
		`"params": {"name": "search", "arguments": {"query": "unpaid invoices"}}}`
)

// BenchmarkToolCalls compares a served call, and one through the gateway, to Go's plain reverse proxy.
// All three lead to one backend, which does no work.
func BenchmarkToolCalls(b *testing.B) {
	backend := startProgram(b, "plain")
	c := newCompany(b, usualSize)
	c.backend = backend.Base + "/mcp"
	in := c.install(testdb.Postgres(b))
	in.meetEveryone()
	gateway := rig.LaunchGateway(b, in.Issuer, rig.Env{
		"AUTHZ_RESOURCE":      gatewayURL,
		"AUTHZ_BACKEND":       c.backend,
		"AUTHZ_CLIENT_ID":     "s0",
		"AUTHZ_CLIENT_SECRET": c.secret,
	})
	var calls int
	through := func(name string, to *rig.Server, path, resource string, granted *int) *contender {
		return &contender{name: name, Server: to, requests: in.calls(to, path, resource), granted: granted}
	}
	proxy := through("plain proxy", startProgram(b, "plain", backend.Base), "/mcp", gatewayURL, nil)
	compare(b, "Tool calls",
		target{through("served", in.Server, "/mcp/desk", in.Issuer+"/mcp/desk", &calls), proxy, 0.3},
		target{through("gateway", gateway, "/front", gatewayURL, &calls), proxy, 0.16},
	)

	gateway.Stop()
	in.granted += calls
	in.hasEveryReceipt()
	var outcomes int64
	finished := in.db.Read(b.Context()).Model(&receipt.Row{}).Where("action = ?", receipt.CallFinish)
	assert.NoError(b, finished.Where("body LIKE ?", `%"status":"ok"%`).Count(&outcomes).Error)
	assert.Equal(b, "calls that are on record as having run", int(outcomes), calls)
}

// withCalls is what a company with a backend adds to its servers, and to its rules.
func (c *company) withCalls() (servers, rules string) {
	if c.backend == "" {
		return "", ""
	}
	const tools = "approved: true, tools: [{name: search, risk: read}]"
	servers = fmt.Sprintf("  - {name: desk, backend: {url: '%s'}, %s}\n", c.backend, tools) +
		fmt.Sprintf("  - {name: front, url: '%s', client: s0, %s}\n", gatewayURL, tools)
	moreServers, moreRules := c.withListed()
	return servers + moreServers, moreRules +
		"  - {name: calls, effect: allow, who: ['group:staff'], servers: [desk, front], scopes: [read]}\n" +
		"  - {name: no-calls, effect: deny, who: ['user:*'], servers: [desk, front], scopes: [read], " +
		`when: '"contractors" in subject.groups'}` + "\n"
}

// calls go round many people, with new tokens for a resource in each round.
func (in *installation) calls(to *rig.Server, path, resource string) workload {
	return in.messages(to, path, resource, searchCall)
}

func (in *installation) messages(to *rig.Server, path, resource, message string) workload {
	const format = "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n" +
		"Accept: application/json, text/event-stream\r\nContent-Length: %d\r\n\r\n%s"
	return func(int) supply {
		requests := make([][]byte, tokensInUse)
		for person := range requests {
			in.granted++
			token := in.Token(in.company.idJAGFormFor(in.Server, person, resource)).AccessToken
			requests[person] = fmt.Appendf(nil, format, path, to.Address(), token, len(message), message)
		}
		return inTurn(requests)
	}
}

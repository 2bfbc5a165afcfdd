package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testdb"
)

const listedServers, toolsOfEach = 50, 20

// BenchmarkOneAddress compares a call at the one address, and a list of 1,000 tools there,
// to the same call at its server's own address.
func BenchmarkOneAddress(b *testing.B) {
	c := newCompany(b, usualSize)
	c.backend, c.listed = startProgram(b, "plain").Base+"/mcp", listedServers
	in := c.install(testdb.Postgres(b))
	in.meetEveryone()
	one := in.Issuer + "/mcp"
	contending := func(name, path, resource, message string) *contender {
		return &contender{name: name, Server: in.Server, requests: in.messages(in.Server, path, resource, message)}
	}
	own := contending("call, own address", "/mcp/desk", one+"/desk", searchCall)
	call := contending("call, one address", "/mcp", one, strings.Replace(searchCall, "search", "desk__search", 1))
	list := contending("list, one address", "/mcp", one, `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`)
	assert.Contains(b, answerOf(in.Server, call.requests(1)()), "no unpaid invoices")
	var listed string
	assert.Eventually(b, "every tool to be listed", func() bool {
		listed = answerOf(in.Server, list.requests(1)())
		return strings.Count(listed, "__tool") == listedServers*toolsOfEach
	})
	compare(b, "The one address", target{call, own, 0.85}, target{list, own, 1.0 / 20})
	fmt.Printf("The list has %d bytes.\n", len(listed))
}

func (c *company) withListed() (servers, rules string) {
	tools := make([]string, toolsOfEach)
	for i := range tools {
		tools[i] = fmt.Sprintf("{name: tool%d, risk: read}", i)
	}
	var serving, ruling strings.Builder
	for n := range c.listed {
		backend := strings.Replace(c.backend, "/mcp", fmt.Sprint("/many/", n), 1)
		const server = "  - {name: m%d, backend: {url: '%s'}, approved: true, tools: [%s]}\n"
		fmt.Fprintf(&serving, server, n, backend, strings.Join(tools, ", "))
		const rule = "  - {name: m%d, effect: allow, who: ['group:staff'], servers: [m%[1]d], scopes: [read]}\n"
		fmt.Fprintf(&ruling, rule, n)
	}
	return serving.String(), ruling.String()
}

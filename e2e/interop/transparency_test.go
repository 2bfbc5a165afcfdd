package interop

import (
	"context"
	_ "embed" // For the manifest.
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/e2e/internal/rig"
	"github.com/authz/authz/internal/demo/sample"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testdb"
	"github.com/authz/authz/internal/wire"
)

//go:embed testdata/transparency.yaml
var transparencyManifest string

// generation is a revision of MCP, and what the suite must find on it.
type generation struct {
	revision string
	// stateless is how the Go SDK's server must run to speak this revision.
	stateless bool
	// fewestPasses keeps a server or a suite that has stopped working from leaving nothing to compare.
	fewestPasses int
	// refusals are the checks that pass directly and must not pass through authz.
	refusals map[checkName]refusal
}

// refusal is a deliberate difference. docs/reference/specifications.md gives each one too.
type refusal struct {
	// complaint is part of the suite's message, so that another fault cannot hide behind this one.
	complaint string
	reason    string
}

var generations = []generation{
	{revision: "2025-11-25", fewestPasses: 82},
	{revision: "2026-07-28", stateless: true, fewestPasses: 165},
}

func TestWhatConformsDirectlyConformsThroughAuthz(t *testing.T) {
	t.Parallel()
	for _, g := range generations {
		t.Run(g.revision, func(t *testing.T) {
			direct := g.runSuite(t, g.startServer(t))
			t.Logf("%d checks pass directly", direct.passes())
			if direct.passes() < g.fewestPasses {
				t.Fatalf("want at least %d", g.fewestPasses)
			}
			served, gateway := g.startAuthz(t)
			t.Run("served", func(t *testing.T) { g.compare(t, direct, served) })
			t.Run("gateway", func(t *testing.T) { g.compare(t, direct, gateway) })
		})
	}
}

func (g generation) compare(t *testing.T, direct verdicts, at *suiteFront) {
	t.Helper()
	through := g.runSuite(t, at.url)
	t.Logf("%d checks pass through authz", through.passes())
	for _, name := range slices.Sorted(maps.Keys(direct)) {
		want, got := direct[name], through[name]
		if _, deliberate := g.refusals[name]; !deliberate && got.worseThan(want) {
			t.Errorf("%s passes %d times directly, and %d times through authz:\n%s",
				name, want.passes, got.passes, strings.Join(got.complaints, "\n"))
		}
	}
	for name, refused := range g.refusals {
		if !through[name].worseThan(direct[name]) {
			t.Errorf("%s is no longer refused, though %s", name, refused.reason)
		}
		for _, complaint := range through[name].complaints {
			assert.Contains(t, complaint, refused.complaint)
		}
	}
	// Some checks take any tool result, and so pass on a refusal too. Only the tools that the server lacks may get one.
	for _, match := range refusalPattern.FindAllStringSubmatch(at.results.String(), -1) {
		assert.Equal(t, "the reason in "+match[0], match[1], "tool_not_approved")
	}
}

// checkName is a scenario and one of its checks, with a slash between them.
type checkName string

// verdict is how a check went. A scenario may make the same check several times.
type verdict struct {
	passes     int
	complaints []string
}

func (v verdict) worseThan(direct verdict) bool {
	return v.passes < direct.passes || direct.passes > 0 && len(v.complaints) > len(direct.complaints)
}

type verdicts map[checkName]verdict

func (v verdicts) passes() int {
	total := 0
	for _, one := range v {
		total += one.passes
	}
	return total
}

// resultFolderPattern finds the scenario in the name of the folder that has its results.
var resultFolderPattern = regexp.MustCompile(`^server-(.+)-\d{4}-\d\d-\d\dT[\d-]+Z$`)

// runSuite runs the revision's scenarios, with those that the suite does not score yet.
func (g generation) runSuite(t *testing.T, server string) verdicts {
	t.Helper()
	results := t.TempDir()
	// Its exit status is ignored, since the Go SDK's server lacks some extensions.
	suite := rig.Node(t, conformanceSuite, "server", "--url", server, "--requirements", g.revision, "-o", results)
	suite.Wait()
	assert.Contains(t, suite.Printed(), "=== SUMMARY ===")

	folders, err := os.ReadDir(results)
	assert.NoError(t, err)
	found := verdicts{}
	for _, folder := range folders {
		scenario := resultFolderPattern.ReplaceAllString(folder.Name(), "$1")
		data, err := os.ReadFile(filepath.Clean(filepath.Join(results, folder.Name(), "checks.json")))
		assert.NoError(t, err)
		var checks []struct {
			ID, Status, ErrorMessage string
			Details                  json.RawMessage
		}
		assert.NoError(t, json.Unmarshal(data, &checks))
		for _, check := range checks {
			name := checkName(scenario + "/" + check.ID)
			soFar := found[name]
			switch check.Status {
			case "SUCCESS":
				soFar.passes++
			case "FAILURE", "WARNING":
				soFar.complaints = append(soFar.complaints, check.ErrorMessage+" "+string(check.Details))
			}
			found[name] = soFar
		}
	}
	return found
}

// buildConformingServer builds the server that the Go SDK's own conformance runs use, at the version in go.mod.
var buildConformingServer = sync.OnceValue(func() error {
	const program = "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"
	_, err := rig.GoTool(context.Background(), "build", "-buildvcs=false", "-o", rig.BinDir, program)
	return err
})

// startServer returns a new conforming server's URL. Each run needs its own, since scenarios change what it lists.
func (g generation) startServer(t *testing.T) string {
	t.Helper()
	assert.NoError(t, buildConformingServer())
	address := net.JoinHostPort("127.0.0.1", freePort(t))
	server := rig.Start(t, "everything-server", nil, "-http", address, fmt.Sprint("-stateless=", g.stateless))
	// It says that it listens before it does.
	for deadline := time.Now().Add(rig.Patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err == nil {
			assert.NoError(t, connection.Close())
			return "http://" + address + "/mcp"
		}
	}
	t.Fatalf("the server never listened:\n%s", server.Printed())
	return ""
}

// startAuthz returns two addresses of conforming servers: one that authz serves, and one behind `authz gateway`.
func (g generation) startAuthz(t *testing.T) (served, gateway *suiteFront) {
	t.Helper()
	// The suite sends the origin of the address that it calls, so each front is a public address.
	issuer, gatewayFront := rig.ReserveSite(t), rig.ReserveSite(t)
	served = &suiteFront{url: issuer.URL() + "/mcp/served"}
	gateway = &suiteFront{url: gatewayFront.MCPURL()}
	variables := rig.StoredAt(testdb.SQLite(t)).With(rig.Env{
		"SUITE_SECRET":     sample.NewSecret(),
		"GATEWAY_SECRET":   sample.NewSecret(),
		"GATEWAY_RESOURCE": gateway.url,
		"SERVED_BACKEND":   g.startServer(t),
	})
	manifest := rig.ManifestFile(t, approvingAllOf(t, variables["SERVED_BACKEND"]))
	authz := rig.Serve(t, variables, "--issuer", issuer.URL(), "--manifest", manifest)
	tokenFor := func(resource string) string {
		return authz.Token(url.Values{
			"grant_type":    {wire.GrantClientCredentials},
			"client_id":     {"suite"},
			"client_secret": {variables["SUITE_SECRET"]},
			"resource":      {resource},
		}.Encode()).AccessToken
	}
	routes := http.NewServeMux()
	routes.Handle("/", proxyTo(authz))
	routes.Handle("/mcp/served", served.before(authz, tokenFor(served.url)))
	issuer.Serve(routes)

	proxy := rig.LaunchGateway(t, issuer.URL(), rig.Env{
		"AUTHZ_RESOURCE":      gateway.url,
		"AUTHZ_BACKEND":       g.startServer(t),
		"AUTHZ_CLIENT_ID":     "gateway",
		"AUTHZ_CLIENT_SECRET": variables["GATEWAY_SECRET"],
	})
	proxy.Get("/readyz")
	gatewayFront.Serve(gateway.before(proxy, tokenFor(gateway.url)))
	return served, gateway
}

// approvingAllOf is the manifest, with every tool and prompt of a server.
func approvingAllOf(t *testing.T, server string) string {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "administrator", Version: "1"}, nil)
	transport := &mcp.StreamableClientTransport{Endpoint: server, HTTPClient: rig.Client}
	session, err := client.Connect(t.Context(), transport, nil)
	assert.NoError(t, err)
	defer session.Close()
	// The server adds these when a scenario has it change its lists, and later scenarios call the first tool listed.
	tools := []string{"{name: __transient_tool_for_list_changed, risk: read}"}
	prompts := []string{"{name: __transient_prompt_for_list_changed}"}
	for tool, err := range session.Tools(t.Context(), nil) {
		assert.NoError(t, err)
		tools = append(tools, fmt.Sprintf("{name: %q, risk: read}", tool.Name))
	}
	for prompt, err := range session.Prompts(t.Context(), nil) {
		assert.NoError(t, err)
		prompts = append(prompts, fmt.Sprintf("{name: %q}", prompt.Name))
	}
	return strings.NewReplacer(
		"TOOLS", strings.Join(tools, ", "),
		"PROMPTS", strings.Join(prompts, ", "),
	).Replace(transparencyManifest)
}

// proxyTo keeps a request's Host, which the suite forges in one scenario.
func proxyTo(server *rig.Server) *httputil.ReverseProxy {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Address()})
	proxy.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	return proxy
}

// refusalPattern finds the reason of a refusal by authz.
var refusalPattern = regexp.MustCompile(`"authz/refusal":\{[^}]*"reason":"(\w+)"`)

// suiteFront stands between the suite, which has no way to send a token, and authz.
type suiteFront struct {
	url string
	// results are the bodies of the answers that had the status 200.
	results rig.Output
}

func (f *suiteFront) before(server *rig.Server, token string) http.Handler {
	proxy := proxyTo(server)
	proxy.ModifyResponse = func(answer *http.Response) error {
		if answer.StatusCode == http.StatusOK {
			answer.Body = struct {
				io.Reader
				io.Closer
			}{io.TeeReader(answer.Body, &f.results), answer.Body}
		}
		return nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+token)
		proxy.ServeHTTP(w, r)
	})
}

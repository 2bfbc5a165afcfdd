package e2e

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/authz/authz/e2e/internal/rig"
	"github.com/authz/authz/internal/test/assert"
)

// layers is the order of imports: a package imports only from layers below its own.
// A name covers the packages under it, unless a longer name covers them too.
var layers = [][]string{
	{"cmd"},
	{"internal/demo"},
	{"internal/app"},
	{"web"},
	{"admin/api"},
	{"admin"},
	{"internal/mcp/hub"},
	{"internal/mcp/runner", "internal/policy/replay", "internal/mcp/served"},
	{
		"ema",
		"workload",
		"internal/upstream",
		"internal/mcp/toolcall",
		"metadata",
		"internal/identity/personal",
		"internal/identity/scim",
		"internal/identity/signals",
	},
	{"oauth"},
	{"internal/identity/signin"},
	{"internal/grant"},
	{"internal/mcp/gateway"},
	{"guard"},
	{"internal/mcp/enforcer"},
	{
		"internal",
		"internal/grant/commit",
		"internal/grant/suspension",
		"internal/upstream/tokenstore",
		"migrations",
		"dpop",
	},
}

var testOnly = []string{"e2e", "internal/test"}

// listedPackage leaves out what only a package's tests import.
type listedPackage struct {
	ImportPath    string
	Imports, Deps []string
}

// productPackages returns what can end up in a program, by its path below the module.
func productPackages(t *testing.T) map[string]listedPackage {
	t.Helper()
	assert.NoError(t, rig.ReadSources())
	listing, err := rig.GoTool(t.Context(), "list", "-json=ImportPath,Imports,Deps", rig.Module+"/...")
	assert.NoError(t, err)
	packages := map[string]listedPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var listed listedPackage
		assert.NoError(t, decoder.Decode(&listed))
		if name, _ := ours(listed.ImportPath); !within(name, testOnly...) {
			packages[name] = listed
		}
	}
	if len(packages["guard"].Deps) == 0 || len(packages["cmd/authz"].Deps) == 0 {
		t.Fatal("go list did not list guard and cmd/authz")
	}
	return packages
}

func ours(path string) (name string, ok bool) { return strings.CutPrefix(path, rig.Module+"/") }

func within(path string, roots ...string) bool {
	return slices.ContainsFunc(
		roots,
		func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") },
	)
}

func layerOf(name string) int {
	layer, longest := -1, 0
	for i, roots := range layers {
		for _, root := range roots {
			if within(name, root) && len(root) > longest {
				layer, longest = i, len(root)
			}
		}
	}
	return layer
}

// mayImport lets packages of one layer import each other only at the bottom, or within one folder.
func mayImport(from, to string) bool {
	layer := layerOf(from)
	if layer != layerOf(to) {
		return layer < layerOf(to)
	}
	return layer == len(layers)-1 ||
		slices.ContainsFunc(layers[layer], func(root string) bool { return within(from, root) && within(to, root) })
}

func TestImportsPointOneWay(t *testing.T) {
	for name, listed := range productPackages(t) {
		for _, path := range listed.Imports {
			switch imported, ok := ours(path); {
			case !ok:
			case layerOf(name) < 0:
				t.Errorf("%s has no layer; give it one", name)
			case !mayImport(name, imported):
				t.Errorf("%s imports %s, which is not below it", name, imported)
			}
		}
	}
}

// guardMayLink is all of ours that an MCP server gets with guard.
var guardMayLink = []string{
	"dpop",
	"internal/jose/trust",
	"internal/mcp/card",
	"internal/mcp/enforcer",
	"internal/mcp/redact",
	"internal/platform/admission",
	"internal/platform/budget",
	"internal/platform/cache",
	"internal/platform/fetch",
	"internal/platform/sse",
	"internal/wire",
}

func TestGuardBringsNoneOfTheServer(t *testing.T) {
	for _, path := range productPackages(t)["guard"].Deps {
		name, ok := ours(path)
		isServer := ok && !within(name, guardMayLink...)
		if isServer || within(path, "github.com/ory", "gorm.io", "github.com/labstack") {
			t.Errorf("guard depends on %s", path)
		}
	}
}

func TestTheProductImportsNoTestCode(t *testing.T) {
	for name, listed := range productPackages(t) {
		for _, path := range listed.Imports {
			if imported, ok := ours(path); ok && within(imported, testOnly...) || within(path, "testing") {
				t.Errorf("%s imports %s", name, path)
			}
		}
	}
}

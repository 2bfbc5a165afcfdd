// Package card answers for an MCP server's card (SEP-2127), which tells a client where and how to connect.
//
// Anyone may read a card, so it holds only what follows from the server's public URL. A backend's own card is
// never passed on: it names the address that goes round the enforcer.
package card

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/authz/authz/internal/wire"
)

const (
	// Suffix follows a server's URL in that of its card.
	Suffix = "/server-card"

	mediaType = "application/mcp-server-card+json"
	schema    = "https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json"
	// maxPart keeps a name within the schema's 200 characters.
	maxPart = 99
)

// A Card is one server's, and its handler.
type Card struct {
	// Path is escaped.
	Path string

	body []byte
}

type document struct {
	Schema      string   `json:"$schema"`
	Name        string   `json:"name"`
	Version     string   `json:"version"`
	Description string   `json:"description"`
	Remotes     []remote `json:"remotes"`
}

type remote struct {
	Type string `json:"type"`
	URL  string `json:"url"`
}

// New takes a server's URL as clients must spell it, and in its canonical form.
func New(spelt string, resource *url.URL) *Card {
	body, _ := json.Marshal(document{ // Text can always be encoded.
		Schema:      schema,
		Name:        nameOf(resource),
		Version:     "unknown", // Only a caller with a token is told the server's own.
		Description: "An MCP server that needs a sign-in.",
		Remotes:     []remote{{Type: "streamable-http", URL: spelt}},
	})
	return &Card{Path: strings.TrimSuffix(resource.EscapedPath(), "/") + Suffix, body: body}
}

var notInName = regexp.MustCompile(`[^a-zA-Z0-9.-]+`)

// nameOf is the host in reverse, a slash, and the path with dots for its slashes.
func nameOf(resource *url.URL) string {
	part := func(words []string) string {
		joined := notInName.ReplaceAllString(strings.Join(words, "."), "-")
		return joined[max(0, len(joined)-maxPart):]
	}
	labels := strings.Split(resource.Hostname(), ".")
	slices.Reverse(labels)
	segments := strings.FieldsFunc(resource.Path, func(r rune) bool { return r == '/' })
	if len(segments) == 0 {
		segments = []string{"mcp"}
	}
	return part(labels) + "/" + part(segments)
}

func (c *Card) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", "*")
	header.Set("Access-Control-Allow-Methods", "GET")
	header.Set("Access-Control-Allow-Headers", "Content-Type, If-None-Match")
	header.Set("Access-Control-Expose-Headers", "ETag")
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		header.Set("Content-Type", mediaType)
		header.Set("Cache-Control", "public, max-age=3600")
		header.Set("ETag", strconv.Quote(wire.TokenHash(string(c.body))))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(c.body))
	case http.MethodOptions:
		w.WriteHeader(http.StatusNoContent)
	default:
		header.Set("Allow", "GET, HEAD, OPTIONS")
		http.Error(w, "read this document with GET", http.StatusMethodNotAllowed)
	}
}

package hub

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

const (
	separator = "__"
	maxName   = 64
	// A name that cannot be given whole keeps so much of its server's, and ends in a digest.
	keptOfServer, digestLength = 20, 16

	uriScheme = "mcp://"
)

var (
	notInName    = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	endsInDigest = regexp.MustCompile(`__[0-9a-f]{16}$`)
)

// Name is that of a server's tool or prompt at the one address. It depends on nothing else, so it never changes.
// A plain name is split at its first separator, and never ends as the others do, so no two are alike.
func Name(server, own string) string {
	plain := server + separator + own
	splits := strings.Index(plain, separator) == len(server)
	if splits && len(plain) <= maxName && !notInName.MatchString(plain) && !endsInDigest.MatchString(plain) {
		return plain
	}
	sum := sha256.Sum256([]byte(server + "/" + own))
	readable := stemOf(server) + notInName.ReplaceAllString(own, "_")
	readable = readable[:min(len(readable), maxName-len(separator)-digestLength)]
	return readable + separator + hex.EncodeToString(sum[:digestLength/2])
}

func stemOf(server string) string {
	return notInName.ReplaceAllString(server[:min(len(server), keptOfServer)], "_") + separator
}

// named finds what a name stands for. A plain one need not have a contract: its server's decision says so.
func named(c *catalog.Snapshot, kind wire.ResourceType, name string) (_ *catalog.Server, own string) {
	if !endsInDigest.MatchString(name) {
		server, own, _ := strings.Cut(name, separator)
		if own == "" || Name(server, own) != name {
			return nil, ""
		}
		return c.Server(server), own
	}
	for _, server := range catalog.All[*catalog.Server](c) {
		if !strings.HasPrefix(name, stemOf(server.Name)) {
			continue
		}
		for _, own := range contractsOf(server, kind) {
			if Name(server.Name, own) == name {
				return server, own
			}
		}
	}
	return nil, ""
}

// contractsOf names a server's approved tools or prompts.
func contractsOf(server *catalog.Server, kind wire.ResourceType) (names []string) {
	switch kind {
	case wire.OfTool:
		for _, tool := range server.Tools {
			names = append(names, tool.Name)
		}
	case wire.OfPrompt:
		for _, prompt := range server.Prompts {
			names = append(names, prompt.Name)
		}
	default:
	}
	return names
}

// uriAt is that of a server's resource, or of a template for some. No server's name has a slash.
func uriAt(server, own string) string { return uriScheme + handleAt(server, own) }

// handleAt is the ID of a server's task or request.
func handleAt(server, own string) string { return server + "/" + own }

// idAt is what a list calls an entry.
func idAt(kind wire.ResourceType, server, own string) string {
	if kind == wire.OfTool || kind == wire.OfPrompt {
		return Name(server, own)
	}
	return uriAt(server, own)
}

const ofTask wire.ResourceType = "task"

func lookUp(c *catalog.Snapshot, kind wire.ResourceType, id string) (_ *catalog.Server, own string) {
	if kind == wire.OfTool || kind == wire.OfPrompt {
		return named(c, kind, id)
	}
	handle, isURI := strings.CutPrefix(id, uriScheme)
	server, own, _ := strings.Cut(handle, "/")
	if own == "" || isURI == (kind == ofTask) {
		return nil, ""
	}
	return c.Server(server), own
}

// find takes the cached catalog's word that a server exists, since the decision checks it.
func (v *visit) find(ctx context.Context, kind wire.ResourceType, id string) (_ *way, own string, err error) {
	server, own := lookUp(v.tenant.Catalog.Cached(), kind, id)
	if server != nil {
		return v.wayTo(server), own, nil
	}
	standing, err := allowed(v.Calls.AtOneAddress(ctx, v.tenant, v.question(v.Method)))
	if err != nil {
		return nil, "", err
	}
	if server, own = lookUp(standing.Catalog, kind, id); server == nil {
		return nil, "", &rpcError{
			codeInvalidParams,
			"The one address has no such " + string(kind) + ". List them again.",
		}
	}
	return v.wayTo(server), own, nil
}

package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/internal/wire"
)

// These stand in for what a check without the deployment does not have. No request is made with them.
const standInIssuer, standInSecret = "https://issuer.invalid", "a secret that is not at hand"

// Checked is what Check found in a sound file.
type Checked struct {
	Routes, UncheckedSecrets int
	Warnings                 []catalog.Fault
}

// IsRoutesFile tells one from a manifest.
func IsRoutesFile(source manifest.Source) bool {
	return manifest.HasKey(source, "routes") && !manifest.HasKey(source, "version")
}

// Check lists all that would keep a gateway from taking the file's data, each fault at its line. A secret need not
// be at hand. It warns of routes that disagree with the catalog, unless that is nil.
func (f File) Check(data []byte, current *catalog.Snapshot) (checked Checked, err error) {
	entries, document := readRoutes(f.Path, data)
	if !document.Sound() {
		return checked, faultsOf(document)
	}
	all := table{byPath: map[string][]*front{}}
	for i, entry := range entries {
		field := fmt.Sprintf("routes[%d]", i)
		route, err := f.resolve(entry)
		if errors.Is(err, errUnsetVariable) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			checked.UncheckedSecrets++
			route.ClientSecret, err = standInSecret, nil
		}
		if route.Issuer = cmp.Or(route.Issuer, standInIssuer); err == nil {
			err = all.add(route, slog.New(slog.DiscardHandler))
		}
		if err != nil {
			document.Fault(field, "cannot be served: "+strings.ReplaceAll(err.Error(), "\n", "; "), "")
		} else if key, problem := route.disagreement(current); problem != "" {
			field += "." + key
			checked.Warnings = append(checked.Warnings,
				catalog.Fault{Field: field, Problem: problem, File: f.Path, Line: document.Line(field)})
		}
	}
	checked.Routes = len(entries)
	return checked, faultsOf(document)
}

// disagreement gives a key of the route that would have authz refuse its messages, and why.
func (r *Route) disagreement(current *catalog.Snapshot) (key, problem string) {
	if current == nil {
		return "", ""
	}
	resource, _ := wire.CanonicalResource(r.Resource)
	switch server := current.ServerAt(resource); {
	case server == nil:
		return "resource", "is not the url of a server in the manifest"
	case r.ClientID != "" && r.ClientID != server.Client:
		return "client_id", "is not the client of server " + server.Name
	case r.Upstream != "":
		return "upstream", r.upstreamProblem(current, server)
	default:
		return "", ""
	}
}

// upstreamProblem is empty if the route means exactly one upstream.
func (r *Route) upstreamProblem(current *catalog.Snapshot, server *catalog.Server) string {
	ref, _ := wire.ParseUpstreamRef(r.Upstream)
	meant := current.UpstreamsMeant(ref, server.Name, nil)
	switch {
	case len(meant) > 1:
		return "is the URL of the upstreams " + catalog.UpstreamNames(meant) + ", so it needs one's name, as URL#NAME"
	case len(current.UpstreamsAt(ref.URL)) == 0:
		return "is not the URL of an upstream in the manifest"
	case len(meant) == 0 && ref.Name != "":
		return "does not name an upstream with that URL in the manifest"
	case len(meant) == 0:
		return "is not the URL of an upstream that server " + server.Name + " may reach"
	default:
		return ""
	}
}

package grant

import (
	"cmp"
	"slices"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

const (
	// AdminAPI stands for the admin API where a receipt names a server. No server's
	// name has a colon.
	AdminAPI = "authz:admin"
	// OneAddress does the same for the one address.
	OneAddress = "authz:mcp"

	// shortLifetime is that of ID-JAGs, and of tokens for upstreams and the admin API.
	shortLifetime = 5 * time.Minute
)

// target is where a token will go. Without a server, that is the admin API, the one address, /idp
// or a URL that is inspected.
type target struct {
	server   *catalog.Server
	upstream *catalog.Upstream
	// onward is set if the upstream is one of our servers.
	onward                   *catalog.Server
	isAdminAPI, isOneAddress bool
	// resource is the URL as registered. audience differs only for an ID-JAG.
	resource, audience string
	// clientID is the client, as the audience knows it.
	clientID string
	lifetime time.Duration
}

func (a *Attempt) resolve(r *Request) (*target, error) {
	switch r.Wants {
	case policy.Identity:
		return a.resolveIdentity(r), nil
	case policy.IDJAG:
		return a.resolveForIDJAG(r)
	case policy.UpstreamToken:
		return a.resolveUpstream(r)
	case policy.Inspection:
		return a.resolveInspection(r)
	default:
		return a.resolveServer(r)
	}
}

func (a *Attempt) resolveServer(r *Request) (*target, error) {
	resource, err := a.chooseResource(r)
	if err != nil {
		return nil, err
	}
	if resource == a.Tenant.AdminResource() {
		a.receipt.Server = AdminAPI
		return &target{
			isAdminAPI: true,
			resource:   resource,
			audience:   resource,
			clientID:   r.holder(a.Catalog),
			lifetime:   shortLifetime,
		}, nil
	}
	if a.Tenant.IsOneAddress(resource) {
		return a.resolveOneAddress(r)
	}
	server, err := a.serverAt(resource, r.targetCode())
	if err != nil {
		return nil, err
	}
	return &target{
		server:   server,
		resource: server.URL,
		audience: server.URL,
		clientID: r.holder(a.Catalog),
		lifetime: server.Lifetime(),
	}, nil
}

// chooseResource takes the request's, else the assertion's, else the client's
// default, and never one that the assertion does not cover (RFC 8707 §2.2).
func (a *Attempt) chooseResource(r *Request) (string, error) {
	covered := func(resource string) bool { return r.Resources == nil || slices.Contains(r.Resources, resource) }
	switch {
	case r.Resource != "" && covered(r.Resource):
		return r.Resource, nil
	case r.Resource != "":
		return "", Refuse(
			wire.InvalidTarget,
			"The resource parameter is not one that the %s names. Leave it out, or get a new %[1]s for it.",
			r.source(),
		)
	case len(r.Resources) == 1:
		return r.Resources[0], nil
	}
	if server := a.Catalog.Server(r.Client.DefaultServer); server != nil && covered(server.CanonicalURL()) {
		return server.CanonicalURL(), nil
	}
	return "", Refuse(
		wire.InvalidTarget,
		"Send the URL of one MCP server as the resource parameter, or give client %s a default_server.",
		r.Client.ID,
	)
}

func (a *Attempt) serverAt(resource string, code wire.ErrorCode) (*catalog.Server, error) {
	if server := a.Catalog.ServerAt(resource); server != nil {
		a.receipt.Server = server.Name
		return server, nil
	}
	if upstreams := a.Catalog.UpstreamsAt(resource); len(upstreams) > 0 {
		upstream := upstreams[0]
		a.receipt.Upstream = upstream.Name
		const format = "%s is an upstream. Only an MCP server gets tokens for it, by token exchange."
		return nil, Refuse(code, format, upstream.Name).Because(wire.NotPermitted)
	}
	if a.Tenant.IsOneAddress(wire.OtherSlash(resource)) {
		return nil, Refuse(code, "Use %s, without the final slash.", a.Tenant.OneAddress()).Because(wire.ServerUnknown)
	}
	if alike := a.Catalog.ServerAt(wire.OtherSlash(resource)); alike != nil {
		const format = "No server is registered at %s. Use %s, which differs by its final slash."
		return nil, Refuse(code, format, ShowURL(resource), alike.URL).Because(wire.ServerUnknown)
	}
	const format = "No server is registered at %s. The URL must match whole."
	return nil, Refuse(code, format, ShowURL(resource)).Because(wire.ServerUnknown)
}

// noteServer is for a request that may end before its target is resolved.
func (a *Attempt) noteServer(resource string) {
	if server := a.Catalog.ServerAt(resource); server != nil {
		a.receipt.Server = server.Name
	} else if a.Tenant.IsOneAddress(resource) {
		a.receipt.Server = OneAddress
	}
}

func (a *Attempt) resolveForIDJAG(r *Request) (*target, error) {
	if a.Tenant.IsOneAddress(r.Resource) {
		return a.resolveOneAddress(r)
	}
	server, err := a.serverOfIDJAG(r)
	if err != nil {
		return nil, err
	}
	return &target{
		server:   server,
		resource: server.URL,
		audience: a.issuerOf(server),
		clientID: policy.ClientIDAt(server, r.Client.ID),
		lifetime: shortLifetime,
	}, nil
}

// serverOfIDJAG finds the server that an ID-JAG is for. With no resource it is the
// client's default, or another company's only server.
func (a *Attempt) serverOfIDJAG(r *Request) (*catalog.Server, error) {
	if r.Resource != "" {
		return a.serverAt(r.Resource, wire.InvalidTarget)
	}
	server := a.Catalog.Server(r.Client.DefaultServer)
	if server == nil || canonical(a.issuerOf(server)) != r.Audience {
		candidates := slices.DeleteFunc(catalog.All[*catalog.Server](a.Catalog), func(s *catalog.Server) bool {
			return s.ExternalIssuer() == "" || canonical(s.ExternalIssuer()) != r.Audience
		})
		if len(candidates) != 1 {
			return nil, Refuse(
				wire.InvalidTarget,
				"The audience alone does not name one server. Send the MCP server's URL as the resource parameter.",
			)
		}
		server = candidates[0]
	}
	a.receipt.Server = server.Name
	return server, nil
}

func (a *Attempt) issuerOf(server *catalog.Server) string {
	return cmp.Or(server.ExternalIssuer(), a.Tenant.Issuer(tenant.AuthorizationServer))
}

// canonical returns "" for what is not a resource's URL.
func canonical(url string) string {
	spelling, _ := wire.CanonicalResource(url)
	return spelling
}

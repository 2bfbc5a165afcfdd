package doctor

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/authz/authz/internal/mcp/inspect"
	"github.com/authz/authz/internal/platform/fetch"
)

// checkResource returns the authorization servers that the MCP server names, as far as it gets.
func (w *walk) checkResource(ctx context.Context) []string {
	status, challenge, err := w.fetchers.Probe(ctx, w.URL)
	if err != nil {
		w.fail(
			"Check the URL, and that the server runs.",
			"The server could not be read: %s.",
			errors.New(fetch.Cause(err)),
		)
		return nil
	}
	w.checkChallenge(status, challenge)
	described := w.findMetadata(ctx, challenge.Metadata)
	if described == nil {
		return nil
	}
	if len(described.ScopesSupported) == 0 && len(challenge.Scopes) == 0 {
		w.warn(
			nameEveryScope,
			"It names no scopes, so clients ask for none.",
		)
	}
	isNamed := func(scope string) bool { return scope == "offline_access" || slices.Contains(challenge.Scopes, scope) }
	if left := slices.DeleteFunc(slices.Clone(described.ScopesSupported), isNamed); len(left) > 0 &&
		len(challenge.Scopes) > 0 {
		w.warn(
			nameEveryScope,
			"Its challenge leaves out %d of its scopes. Clients ask only for those that it names, "+
				"and many cannot step up.",
			len(left),
		)
	}
	w.checkNamedIssuers(described.AuthorizationServers)
	return described.AuthorizationServers
}

// nameEveryScope does not advise a scope for the route. Clients would ask for that one alone.
const nameEveryScope = "Name all of the server's scopes in the challenge and in scopes_supported, and let the rules " +
	"decide who gets which. guard and the gateway do so once they sign in as the client in the server's entry."

func (w *walk) checkChallenge(status int, challenge inspect.Challenge) {
	const answer401 = "Answer 401 with WWW-Authenticate: Bearer resource_metadata=\"URL\", as guard does."
	switch {
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		w.fail(
			"Give the URL of its Streamable HTTP endpoint, which often ends in /mcp.",
			"A POST without a token gets %d, not 401.",
			status,
		)
		return
	case status != http.StatusUnauthorized:
		w.fail(answer401, "A request without a token gets %d, not 401, so clients do not sign in.", status)
		return
	case challenge.Bearer:
		w.pass("A request without a token gets 401 and a Bearer challenge.")
	case challenge.DPoP:
		w.warn(
			"Require DPoP only if every client of this server has it.",
			"The 401 offers only DPoP, and most clients know only Bearer.",
		)
	default: // RFC 6750 §3
		w.fail(answer401, "The 401 has no Bearer challenge that can be read.")
		return
	}
	if challenge.Metadata == "" { // RFC 9728 §5.1
		w.warn(answer401, "The challenge has no resource_metadata, so clients must guess where the metadata is.")
	}
}

// findMetadata checks the named place and the well-known ones, and returns the document that a client would use.
func (w *walk) findMetadata(ctx context.Context, named string) (used *oauthex.ProtectedResourceMetadata) {
	places := inspect.ResourcePlaces(w.URL, "")
	if named != "" {
		var err error
		if used, err = w.fetchers.ReadResource(ctx, w.URL, named); err != nil {
			w.fail(
				"Serve it there without a token, and route that path through any proxy.",
				"The metadata that the challenge names, %s, could not be read: %v.",
				named,
				err,
			)
		} else {
			w.pass("The metadata is where the challenge says: %s.", named)
			w.checkResourceName(used.Resource, false)
		}
		if used != nil && slices.Contains(places, named) {
			return used
		}
	}

	var firstFault error
	for i, place := range places {
		found, err := w.fetchers.ReadResource(ctx, w.URL, place)
		switch {
		case err != nil && i == 0:
			firstFault = err
		case err != nil:
		case used == nil:
			w.pass("The metadata is at the well-known place %s.", place)
			w.checkResourceName(found.Resource, i == len(places)-1)
			return found
		case found.Resource != used.Resource || !slices.Equal(found.AuthorizationServers, used.AuthorizationServers):
			w.warn(
				"Serve the same document at "+inspect.Quote(places[0])+".",
				"The metadata at %s has another resource or other authorization servers.",
				place,
			)
			return used
		default:
			w.pass("The metadata is also at the well-known place %s.", place)
			return used
		}
	}
	report := w.fail
	if used != nil { // Only a client that looks before its first request is lost.
		report = w.warn
	}
	report(
		"Serve protected resource metadata (RFC 9728) there, without a token.",
		"There is no metadata at the well-known place %s: %v.",
		places[0],
		firstFault,
	)
	return used
}

// checkResourceName applies RFC 9728 §3.3. A document that was found at the root may name the origin.
func (w *walk) checkResourceName(resource string, atRoot bool) {
	fix := "Make it " + inspect.Quote(w.URL) +
		", or give clients the URL that it names. With guard, that is Config.Resource."
	switch {
	case resource == w.URL:
		w.pass("Its resource is the URL.")
	case inspect.SameResource(resource, w.URL):
		w.warn(
			fix,
			"Its resource %s is spelt differently from the URL, and some clients compare them as text.",
			resource,
		)
	case atRoot && inspect.SameResource(resource, inspect.Origin(w.URL)):
		w.warn(
			fix,
			"Its resource %s is the origin, so clients ask for tokens for that and not for the URL.",
			resource,
		)
	default:
		w.fail(fix, "Its resource is %s, which is not the URL, so clients refuse the metadata.", resource)
	}
}

func (w *walk) checkNamedIssuers(issuers []string) {
	const fix = "List the issuer under authorization_servers, exactly as its own metadata spells it. With guard, " +
		"that is Config.Issuer."
	switch {
	case len(issuers) == 0:
		w.fail(fix, "It names no authorization server.")
	case w.Issuer == "":
	case issuers[0] == w.Issuer:
		w.pass("It names the issuer %s.", w.Issuer)
	case slices.Contains(issuers, w.Issuer):
		w.warn(
			"List it first.",
			"It names the issuer %s after another, and clients commonly take the first.",
			w.Issuer,
		)
	default:
		w.fail(fix, "It does not name the issuer %s, but %s.", w.Issuer, strings.Join(issuers, " "))
	}
}

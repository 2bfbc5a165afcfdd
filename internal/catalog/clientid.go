package catalog

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/authz/authz/internal/catalog/appname"
	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/wire"
)

const (
	// RegisteredPrefix begins the ID of a client that registered itself.
	RegisteredPrefix = "dcr_"

	documentPrefix = "https://"
	appPrefix      = "app:"
	maxAppSlug     = 40
	maxClientID    = 512
)

// What a * stands for. It has no %, since some servers decode a slash or a dot.
var plainSegment = regexp.MustCompile(`^[\w~-][\w.~-]*$`)

// IsDocumentID reports whether a client's ID is meant as the URL of its metadata document.
func IsDocumentID(id string) bool { return strings.HasPrefix(id, documentPrefix) }

// CheckDocumentID checks the ID that a client gives. The error completes a sentence
// that begins with the ID's name.
func CheckDocumentID(id string) error {
	err := checkDocumentURL(id)
	if err == nil && isPattern(id) { // Approving this one client would list all that the * covers.
		return errors.New("has a *")
	}
	return err
}

// checkDocumentURL applies the "Client Identifier" rules of draft-ietf-oauth-client-id-metadata-document.
func checkDocumentURL(id string) error {
	parsed, err := url.Parse(id)
	switch {
	case len(id) > maxClientID:
		return errors.New("is longer than 512 bytes")
	case err != nil || !IsDocumentID(id) || parsed.Hostname() == "" ||
		!clientIDPattern.MatchString(id) || strings.Contains(id, `\`):
		return errors.New("is not an https URL in ASCII")
	case strings.ContainsAny(parsed.Host, "*%") ||
		strings.ContainsFunc(parsed.Host, func(r rune) bool { return r > '~' }):
		return errors.New("has a host that is not a plain name")
	case parsed.User != nil:
		return errors.New("has a user name or password")
	case strings.Contains(id, "#"):
		return errors.New("has a fragment")
	case parsed.Path == "":
		return errors.New("has no path")
	case slices.ContainsFunc(strings.Split(parsed.Path, "/"), func(s string) bool { return s == "." || s == ".." }):
		return errors.New("has a . or .. in its path")
	}
	return nil
}

// IDCovers reports whether a listed ID is a client's, or has a * for a whole path
// segment of it.
func IDCovers(listed, id string) bool {
	if !isPattern(listed) {
		return listed == id
	}
	return slices.EqualFunc(strings.Split(listed, "/"), strings.Split(id, "/"), segmentCovers)
}

// IDsOverlap reports whether some client fits both of two listed IDs.
func IDsOverlap(a, b string) bool {
	if !isPattern(a) || !isPattern(b) {
		return IDCovers(a, b) || IDCovers(b, a)
	}
	return slices.EqualFunc(strings.Split(a, "/"), strings.Split(b, "/"), func(x, y string) bool {
		return x == y || segmentCovers(x, y) || segmentCovers(y, x)
	})
}

func segmentCovers(listed, segment string) bool {
	if listed == Wildcard {
		return plainSegment.MatchString(segment)
	}
	return listed == segment
}

func isPattern(id string) bool { return IsDocumentID(id) && strings.Contains(id, Wildcard) }

// IsPattern reports whether the entry approves every document that its ID covers.
func (cl *Client) IsPattern() bool { return isPattern(cl.ID) }

// DescribesItself reports whether a metadata document or a registration supplies
// the keys and redirects that this entry leaves out.
func (cl *Client) DescribesItself() bool {
	complete := cl.HasKeys() && (len(cl.RedirectURIs) > 0 || !cl.May(GrantAuthorizationCode))
	return (IsDocumentID(cl.ID) || strings.HasPrefix(cl.ID, RegisteredPrefix)) && !cl.Pinned && cl.Secret == nil &&
		!complete
}

func (cl *Client) checkPattern(c *checker) {
	if err := checkDocumentURL(cl.ID); err != nil && IsDocumentID(cl.ID) && (cl.DescribesItself() || cl.IsPattern()) {
		c.fault(
			"id",
			err.Error(),
			"Give the URL of the client's metadata document. A * may stand for one whole segment of its path.",
		)
		return
	}
	if !cl.IsPattern() {
		return
	}
	partly := func(segment string) bool { return segment != Wildcard && strings.Contains(segment, Wildcard) }
	if strings.Contains(cl.ID, "?") || strings.Count(cl.ID, Wildcard) > 1 ||
		slices.ContainsFunc(strings.Split(cl.ID, "/"), partly) {
		c.fault(
			"id",
			"has a * that is not one whole path segment",
			"Write it as in https://chatgpt.com/oauth/*/client.json.",
		)
	}
	if cl.Secret != nil {
		c.fault("secret", "would be shared by every client that the * covers", "Remove it, or list each client.")
	}
	for i, grant := range cl.Grants {
		if grant == GrantClientCredentials || grant == GrantTokenExchange || grant == GrantDeviceCode {
			c.fault(
				item("grants", i),
				"is only for a client that is listed by its whole ID",
				"Remove it, or list each client.",
			)
		}
	}
}

// IsApp reports whether the entry approves registrations by what they say. Its own ID is no client_id.
// It takes nil for no entry.
func (cl *Client) IsApp() bool { return cl != nil && cl.RegistersAs != nil }

// Example stands for an app's registrations in a question that no request is asking.
func (cl *Client) Example() wire.Registration {
	return wire.Registration{
		ClientID:  cl.ID,
		Name:      cl.RegistersAs.Example(),
		Redirects: redirect.Digest(cl.RedirectURIs),
	}
}

// Registrations are those that have an entry of their own, by ID. The catalog does not know what they registered as.
type Registrations map[string]wire.Registration

// Of is what apps are matched with for an entry. It is zero for one that no app can cover.
func (r Registrations) Of(entry *Client) wire.Registration {
	if entry.IsApp() {
		return entry.Example()
	}
	return r[entry.ID]
}

// indexApp keeps the closest first. Of two that are as close, the first by ID stays so.
func (s *Snapshot) indexApp(app *Client) {
	digest := redirect.Digest(app.RedirectURIs)
	s.appsByRedirects[digest] = append(s.appsByRedirects[digest], app)
	slices.SortStableFunc(s.appsByRedirects[digest], func(a, b *Client) int {
		return appname.Closer(*a.RegistersAs, *b.RegistersAs)
	})
}

// AppsOf lists the apps that cover a registration, the closest first.
func (s *Snapshot) AppsOf(r wire.Registration) (apps []*Client) {
	for _, app := range s.appsByRedirects[r.Redirects] {
		if app.RegistersAs.Covers(r.Name) {
			apps = append(apps, app)
		}
	}
	return apps
}

// IDOf is the ID under which a client is decided and recorded. For a registration that is the closest app's,
// unless it has an entry of its own. For any other client it is the one given.
func (s *Snapshot) IDOf(client string, r wire.Registration) string {
	own := s.Client(r.ClientID)
	if apps := s.AppsOf(r); len(apps) > 0 && (own == nil || own.IsApp()) {
		return apps[0].ID
	}
	return cmp.Or(r.ClientID, client)
}

// RequiringDPoP returns a client's entry, or that of any of its apps, that requires DPoP. It is nil if none does.
func (s *Snapshot) RequiringDPoP(client string, r wire.Registration) *Client {
	for _, entry := range append(s.AppsOf(r), s.Caller(s.IDOf(client, r))) {
		if entry != nil && entry.RequireDPoP {
			return entry
		}
	}
	return nil
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// NewAppID makes an ID that no client has from a name. Its prefix shows that no maker vouches for that name.
func (s *Snapshot) NewAppID(name string) string {
	slug := strings.TrimLeft(notInSlug.ReplaceAllString(strings.ToLower(name), "-"), "-")
	first := appPrefix + cmp.Or(strings.TrimRight(slug[:min(len(slug), maxAppSlug)], "-"), "other")
	id := first
	for n := 2; s.Client(id) != nil; n++ {
		id = first + "-" + strconv.Itoa(n)
	}
	return id
}

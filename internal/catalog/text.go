package catalog

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/authz/authz/internal/wire"
)

// Limits of a server's reviewed texts.
const (
	MaxTexts    = 2000
	maxTextName = 320
	// shortened begins the digest that ends a name which is not the whole of its ID.
	shortened = " #"
)

// TextKinds are what a text can belong to, in the order in which they are shown.
var TextKinds = []wire.ResourceType{
	wire.OfServer, wire.OfTool, wire.OfPrompt, wire.OfSkill, wire.OfEvent, wire.OfTemplate, wire.OfResource,
}

// Text has the reviewed forms of one text that a model reads. One that has no entry is pinned as it is first seen.
type Text struct {
	Kind         wire.ResourceType `json:"kind"`
	Name         string            `json:"name"`
	Fingerprints []string          `json:"fingerprints"`
}

// TextKey names a text within its server.
type TextKey struct {
	Kind wire.ResourceType
	Name string
}

// KeyOf names an entry's text by its ID, less whatever could be a secret in a URI.
func KeyOf(text wire.Text) TextKey {
	name := text.ID
	if text.Kind == wire.OfResource || text.Kind == wire.OfSkill {
		name, _, _ = strings.Cut(name, "?")
		name = wire.ConcealURI(name)
	}
	if at := strings.IndexFunc(name, unicode.IsControl); at >= 0 { // PostgreSQL stores no NUL.
		name = name[:at]
	}
	const room = maxTextName - 20
	if name != text.ID || len(name) > room || strings.Contains(name, shortened) {
		sum := sha256.Sum256([]byte(text.ID))
		name = fmt.Sprintf("%s%s%x", strings.ToValidUTF8(name[:min(len(name), room)], ""), shortened, sum[:8])
	}
	return TextKey{text.Kind, name}
}

// IsShortened reports whether Name is not the entry's whole ID.
func (k TextKey) IsShortened() bool { return strings.Contains(k.Name, shortened) }

// String is for receipts and messages.
func (k TextKey) String() string {
	if k.Kind == wire.OfServer {
		return k.Name
	}
	return strings.ReplaceAll(string(k.Kind), "_", " ") + " " + k.Name
}

// ReviewedTexts gives the fingerprints of each text that has any.
func (s *Server) ReviewedTexts() map[TextKey][]string {
	reviewed := make(map[TextKey][]string, len(s.Texts))
	for _, text := range s.Texts {
		reviewed[TextKey{text.Kind, text.Name}] = text.Fingerprints
	}
	return reviewed
}

// WithText copies a server with the fingerprints of one text replaced or added.
func (s *Server) WithText(key TextKey, fingerprints []string) *Server {
	next := *s
	next.Texts = slices.Clone(s.Texts)
	text := Text{Kind: key.Kind, Name: key.Name, Fingerprints: fingerprints}
	if i := slices.IndexFunc(s.Texts, func(t Text) bool { return t.Kind == key.Kind && t.Name == key.Name }); i >= 0 {
		next.Texts[i] = text
	} else {
		next.Texts = append(next.Texts, text)
	}
	return &next
}

func (s *Server) checkTexts(c *checker) {
	if len(s.Texts) > MaxTexts {
		c.fault("texts", "has more than 2,000 entries", "Remove those of what the server no longer offers.")
		return
	}
	listed := map[TextKey]bool{}
	for i, text := range s.Texts {
		field, key := item("texts", i), TextKey{text.Kind, text.Name}
		oneOf(c, field+".kind", text.Kind, TextKinds)
		switch {
		case text.Kind == wire.OfServer && !wire.IsIntroduction(text.Name):
			c.fault(field+".name", "is not a text of the server itself", "Write instructions or serverInfo.")
		case text.Name == "" || len(text.Name) > maxTextName:
			c.fault(field+".name", "must have 1 to 320 bytes", "Copy it from an inspection of the server.")
		case listed[key]:
			c.fault(field+".name", quote(text.Name)+" is listed twice", "Keep one.")
		}
		listed[key] = true
		if len(text.Fingerprints) == 0 || len(text.Fingerprints) > MaxFingerprints {
			c.fault(field+".fingerprints", "must hold 1 to 8", "List those in use.")
		}
		c.fingerprints(field+".fingerprints", text.Fingerprints)
	}
}

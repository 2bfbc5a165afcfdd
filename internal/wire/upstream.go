package wire

import (
	"errors"
	"regexp"
	"strings"
)

// upstreamName is wider than the catalog's rule for names. It admits no URL and no separator.
var upstreamName = regexp.MustCompile(`^[\w.-]{1,128}$`)

// IsUpstreamName reports whether a text could be an upstream's name, which a URL never could.
func IsUpstreamName(text string) bool { return upstreamName.MatchString(text) }

// UpstreamRef says which upstream is meant. It is written as URL, or as URL#NAME.
type UpstreamRef struct {
	URL string
	// Name, unless empty, chooses among the upstreams that share the URL.
	Name string
}

// ParseUpstreamRef makes the URL canonical. Its error continues a sentence about the text.
func ParseUpstreamRef(text string) (UpstreamRef, error) {
	raw, name, isNamed := strings.Cut(text, "#")
	canonical, err := CanonicalResource(raw)
	if err != nil {
		return UpstreamRef{}, err
	}
	if isNamed && !IsUpstreamName(name) {
		return UpstreamRef{}, errors.New("has a fragment that is not an upstream's name")
	}
	return UpstreamRef{URL: canonical, Name: name}, nil
}

func (r UpstreamRef) String() string {
	if r.Name == "" {
		return r.URL
	}
	return r.URL + "#" + r.Name
}

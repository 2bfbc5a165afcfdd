package wire

import (
	"net/url"
	"regexp"
	"strings"
)

var secretLike = regexp.MustCompile(`([\w+/=~-]{4})[\w+/=~-]{28,}`)

// Conceal cuts short what could be a secret typed in the wrong place.
func Conceal(text string) string { return secretLike.ReplaceAllString(text, "$1…") }

// ShowLocation spells where a redirect leads, without its user, its query, or a segment that could be a secret.
func ShowLocation(from *url.URL, location string) string {
	const mostBytes = 300
	to, err := from.Parse(location)
	if err != nil || location == "" {
		return "no valid address"
	}
	segments := strings.Split(to.EscapedPath(), "/")
	for i, segment := range segments {
		segments[i] = Conceal(segment)
	}
	shown := (&url.URL{Scheme: to.Scheme, Host: to.Host}).String() + strings.Join(segments, "/")
	return strings.ToValidUTF8(shown[:min(len(shown), mostBytes)], "")
}

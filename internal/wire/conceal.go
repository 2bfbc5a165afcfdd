package wire

import (
	"net/url"
	"regexp"
	"strings"
)

var secretLike = regexp.MustCompile(`([\w+/=~-]{4})[\w+/=~-]{28,}`)

// Conceal cuts short what could be a secret typed in the wrong place.
func Conceal(text string) string { return secretLike.ReplaceAllString(text, "$1…") }

// words is a segment such as a skill's name, which is no secret however long it is.
var words = regexp.MustCompile(`^[a-z]{1,20}(-[a-z]{1,20})*$`)

// ConcealURI is Conceal, but leaves the path of a skill's file to be read.
func ConcealURI(uri string) string {
	if strings.HasPrefix(uri, "skill://") || strings.HasSuffix(uri, "/"+SkillFile) {
		return concealSegments(uri)
	}
	return Conceal(uri)
}

func concealSegments(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if !words.MatchString(segment) {
			segments[i] = Conceal(segment)
		}
	}
	return strings.Join(segments, "/")
}

// ShowLocation spells where a redirect leads, without its user, its query, or a segment that could be a secret.
func ShowLocation(from *url.URL, location string) string {
	const mostBytes = 300
	to, err := from.Parse(location)
	if err != nil || location == "" {
		return "no valid address"
	}
	shown := (&url.URL{Scheme: to.Scheme, Host: to.Host}).String() + concealSegments(to.EscapedPath())
	return strings.ToValidUTF8(shown[:min(len(shown), mostBytes)], "")
}

// Package appname says which names an app's registrations may have.
package appname

import (
	"cmp"
	"strings"
	"unicode"
)

// Pattern is one name, or the beginning of many. Exactly one of the two is set.
type Pattern struct {
	Name       string `json:"name,omitempty"`
	NamePrefix string `json:"name_prefix,omitempty"`
}

// IsPrefix reports whether the pattern covers more than one name.
func (p Pattern) IsPrefix() bool { return p.NamePrefix != "" }

// Text is the name or the prefix.
func (p Pattern) Text() string { return cmp.Or(p.NamePrefix, p.Name) }

// Covers compares byte by byte. No pattern covers the empty name.
func (p Pattern) Covers(name string) bool {
	if p.IsPrefix() {
		return strings.HasPrefix(name, p.NamePrefix)
	}
	return name != "" && name == p.Name
}

// Overlaps reports whether some name fits both.
func (p Pattern) Overlaps(other Pattern) bool {
	return p.Covers(other.Text()) || other.Covers(p.Text())
}

// Example is a name that the pattern covers, and that no closer pattern does: none has a line break.
func (p Pattern) Example() string {
	if p.IsPrefix() {
		return p.NamePrefix + "\n"
	}
	return p.Name
}

// Closer orders a whole name before any prefix, and a longer prefix before a shorter one.
func Closer(a, b Pattern) int {
	switch {
	case a.IsPrefix() == b.IsPrefix():
		return cmp.Compare(len(b.NamePrefix), len(a.NamePrefix))
	case a.IsPrefix():
		return 1
	default:
		return -1
	}
}

// CanMatch reports whether a name that is kept as Clean leaves it could fit. A prefix may end with a space.
func (p Pattern) CanMatch() bool {
	name := p.Name
	if p.IsPrefix() {
		name = p.NamePrefix + "x"
	}
	return name != "" && Clean(name) == name
}

// Clean leaves out what could hide or reorder the text around a name.
func Clean(name string) string {
	name = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) && !unicode.IsSpace(r) {
			return -1
		}
		return r
	}, name)
	return strings.Join(strings.Fields(name), " ")
}

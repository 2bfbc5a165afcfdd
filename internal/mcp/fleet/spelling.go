package fleet

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// PlainNames spells the names without dots, which Codex refuses and TOML reads as nesting. They stay distinct.
func PlainNames(entries []Entry) []Entry {
	return distinct(entries, func(name string) string { return strings.ReplaceAll(name, ".", "-") })
}

func asItIs(name string) string { return name }

// distinct numbers a name that is taken. A name that needs no new spelling has the first claim.
func distinct(entries []Entry, spell func(string) string) []Entry {
	holders := map[string]int{}
	for i, entry := range slices.Backward(entries) {
		holders[entry.Name] = i
	}
	named := slices.Clone(entries)
	for i, entry := range entries {
		name := spell(entry.Name)
		for n := 2; ; n++ {
			if holder, isTaken := holders[name]; !isTaken || holder == i {
				break
			}
			name = spell(entry.Name) + "-" + strconv.Itoa(n)
		}
		holders[name], named[i].Name = i, name
	}
	return named
}

// withoutBraces keeps a client from expanding ${...}, which would send a laptop's variables to the server.
func withoutBraces(url string) string { return strings.ReplaceAll(url, "${", "$%7B") }

var bareVariable = regexp.MustCompile(`\$(\w)`)

// Literal is for the clients that expand $NAME as well as ${NAME}.
func Literal(url string) string { return bareVariable.ReplaceAllString(withoutBraces(url), "%24$1") }

var opencodeVariables = strings.NewReplacer("{env:", "%7Benv:", "{file:", "%7Bfile:")

// URLFor spells a URL that a client will keep in its configuration, so that it reads no variable or file into it.
func URLFor(client, url string) string {
	switch client {
	case "claude-code", "vscode", "cursor":
		return withoutBraces(url)
	case "copilot", "gemini", "mcporter":
		return Literal(url)
	case "opencode":
		return opencodeVariables.Replace(url)
	default:
		return url
	}
}

// exactPattern reports false for a URL with a *, which no allowlist can tell from a wildcard.
func exactPattern(url string) (pattern string, ok bool) {
	if strings.Contains(url, "*") {
		return "", false
	}
	// To Claude Code, a pattern without a path allows every path on its host.
	base, query, hasQuery := strings.Cut(withoutBraces(url), "?")
	if strings.Count(base, "/") == len("//") {
		base += "/"
	}
	if hasQuery {
		return base + "?" + query, true
	}
	return base, true
}

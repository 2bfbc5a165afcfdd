package form

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/web/internal/ui"
)

// control is how a manifest's value is typed into a form. The templates know each by its name.
type control string

const (
	// textControl is one line, and is what an entry has unless it names another.
	textControl      control = ""
	paragraphControl control = "paragraph"
	codeControl      control = "code"
	// wordsControl is a list of words. Others are of lines, or of lines that say who.
	wordsControl control = "words"
	linesControl control = "lines"
	whoControl   control = "who"
	// pairsControl has KEY = VALUE on each line, and accessControl SERVER SCOPE = NEEDED.
	pairsControl  control = "pairs"
	accessControl control = "access"
	jsonControl   control = "json"
	// matchControl has POINTER = VALUE on each line.
	matchControl control = "match"
	// These have WHAT = SCOPE on each line.
	namesControl     control = "names"
	resourcesControl control = "resources"

	switchControl control = "switch"
	selectControl control = "select"
	radioControl  control = "radio"
	ticksControl  control = "ticks"

	// secretControl stays as it is stored if it is left empty. We make a madeSecretControl ourselves.
	secretControl     control = "secret"
	keyControl        control = "key"
	madeSecretControl control = "made-secret"
	// keptControl is not shown. Its value is set on another page.
	keptControl control = "kept"
	// omittedControl is neither shown nor sent, so the catalog decides its value.
	omittedControl control = "omitted"
)

func (c control) isSecret() bool {
	return c == secretControl || c == keyControl || c == madeSecretControl
}

// write gives a stored value as it is typed.
func (c control) write(value json.RawMessage) string {
	switch c {
	case wordsControl, ticksControl:
		return strings.Join(ui.Decode[[]string](value), " ")
	case linesControl, whoControl:
		return strings.Join(ui.Decode[[]string](value), "\n")
	case pairsControl:
		return strings.Join(writePairs("", ui.Decode[map[string]string](value)), "\n")
	case accessControl:
		var lines []string
		for _, access := range ui.Decode[[]catalog.Access](value) {
			if len(access.Scopes) == 0 {
				lines = append(lines, access.Server)
			}
			lines = append(lines, writePairs(access.Server+" ", access.Scopes)...)
		}
		return strings.Join(lines, "\n")
	case matchControl:
		return WriteMatch(ui.Decode[map[string]string](value))
	case namesControl:
		return writeNames(ui.Decode[[]catalog.Named](value))
	case resourcesControl:
		return writeResources(ui.Decode[[]catalog.Resource](value))
	case jsonControl:
		return ui.Indent(value)
	case secretControl, keyControl, madeSecretControl:
		return ""
	default:
		if text := string(value); text == "true" || text == "false" {
			return text
		}
		return ui.Decode[string](value)
	}
}

func writePairs(prefix string, pairs map[string]string) (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		lines = append(lines, prefix+key+" = "+pairs[key])
	}
	return lines
}

// read gives what was typed as the manifest's value. It may give the field a fault.
func (c control) read(f *Field, current *catalog.Snapshot) json.RawMessage {

	switch c {
	case wordsControl, ticksControl:
		return ui.Encode(f.Words())
	case linesControl:
		return ui.Encode(f.Lines())
	case whoControl:
		return ui.Encode(f.Who(current))
	case pairsControl:
		return ui.Encode(f.pairs(f.Lines(), "KEY = VALUE"))
	case accessControl:
		return ui.Encode(f.access())
	case matchControl:
		return ui.Encode(f.match())
	case namesControl:
		return ui.Encode(f.names())
	case resourcesControl:
		return ui.Encode(f.resources())
	case jsonControl:
		if !json.Valid([]byte(f.Value)) {
			f.Fault("This is not JSON. Paste it whole, from its first brace to its last.")
			return nil
		}
		return ui.Encode(json.RawMessage(f.Value))
	default:
		return ui.Encode(f.Text())
	}
}

// Who takes a bare name for a group's.
func (f *Field) Who(current *catalog.Snapshot) (who []string) {
	for _, line := range f.Lines() {
		switch entry, group, doubt := ReadWhoLine(line, GroupProviderNames(current)); {
		case doubt != "":
			f.Fault(strconv.Quote(line) + " " + doubt)
		case group != "":
			who = append(who, GroupPrefix+group)
		default:
			who = append(who, entry)
		}
	}
	return Distinct(who)
}

func (f *Field) pairs(lines []string, form string) map[string]string {
	pairs := map[string]string{}
	for _, line := range lines {
		key, value, found := strings.Cut(line, " = ") // Either side may hold a bare =.
		if !found {
			key, value, found = strings.Cut(line, "=")
		}
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch _, repeated := pairs[key]; {
		case !found || key == "" || value == "":
			f.Fault(strconv.Quote(line) + " is not of the form " + form + ".")
		case repeated:
			f.Fault(strconv.Quote(key) + " is given twice. Keep one.")
		default:
			pairs[key] = value
		}
	}
	return pairs
}

func (f *Field) access() (entries []catalog.Access) {
	var servers []string
	lines := map[string][]string{}
	for _, line := range f.Lines() {
		server, pair, _ := strings.Cut(line, " ")
		server = strings.TrimSuffix(server, ":")
		servers = append(servers, server)
		if pair != "" {
			lines[server] = append(lines[server], pair)
		}
	}
	for _, server := range Distinct(servers) {
		scopes := f.pairs(lines[server], "SERVER SCOPE = CALLER'S SCOPE")
		entries = append(entries, catalog.Access{Server: server, Scopes: scopes})
	}
	return entries
}

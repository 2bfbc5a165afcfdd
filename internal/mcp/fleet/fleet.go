// Package fleet writes the files that give MCP clients their servers: a format for each client (formats.go),
// the choice between the one address and each server's own (address.go), and the names and URLs as those
// clients must be told them (spelling.go).
package fleet

import "slices"

// Entry is one server in a file.
type Entry struct{ Name, URL string }

// Format is one client's file.
type Format struct {
	ID, Client string
	// File is the name that the client looks for, and Where tells an administrator what to do with it.
	File, Where string
	// IsAllowlist says that the file adds no server, and only limits which ones people may add.
	IsAllowlist bool

	write func([]Entry) ([]byte, error)
}

// Find reports false for an ID that no format has.
func Find(id string) (Format, bool) {
	i := slices.IndexFunc(formats, func(f Format) bool { return f.ID == id })
	if i < 0 {
		return Format{}, false
	}
	return formats[i], true
}

// Formats lists them all, in the order of the console.
func Formats() []Format { return slices.Clone(formats) }

// IDs lists the formats' IDs.
func IDs() (ids []string) {
	for _, format := range formats {
		ids = append(ids, format.ID)
	}
	return ids
}

// Write returns the file. Where two entries would have one name, the first keeps it.
func (f Format) Write(entries []Entry) ([]byte, error) { return f.write(entries) }

// MediaType is the file's.
func (f Format) MediaType() string {
	if f.File == codexFile {
		return TOML
	}
	return "application/json"
}

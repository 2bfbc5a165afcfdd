package wire

import (
	"encoding/base64"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MirrorPrefix begins a header that repeats an argument.
	MirrorPrefix = "Mcp-Param-"
	// A header holds what is not plain ASCII between these, in Base64.
	encodedStart, encodedEnd = "=?base64?", "?="

	maxMirrorDepth = 16
	maxSafeInteger = 1<<53 - 1
)

// headerName is a token of RFC 9110 §5.6.2.
var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// EncodeHeader follows Streamable HTTP, "Value Encoding".
func EncodeHeader(value string) string {
	isUnprintable := func(r rune) bool { return r < ' ' || r > '~' }
	if strings.HasPrefix(value, encodedStart) || value != strings.TrimSpace(value) ||
		strings.ContainsFunc(value, isUnprintable) {
		return encodedStart + base64.StdEncoding.EncodeToString([]byte(value)) + encodedEnd
	}
	return value
}

// DecodeHeader gives a text that no name has for a value whose encoding is broken.
func DecodeHeader(value string) string {
	inner, begins := strings.CutPrefix(value, encodedStart)
	inner, ends := strings.CutSuffix(inner, encodedEnd)
	if !begins || !ends {
		return value
	}
	decoded, err := base64.StdEncoding.DecodeString(inner)
	if err != nil {
		return "\x00"
	}
	return string(decoded)
}

// Mirrors are the arguments that a tool wants repeated as headers, by x-mcp-header.
type Mirrors []mirror

type mirror struct {
	header string
	path   []string
}

// MirrorsIn reads a tool's input schema.
func MirrorsIn(schema []byte) Mirrors { return mirrorsAt(schema, nil) }

func mirrorsAt(schema []byte, path []string) (found Mirrors) {
	if name := TextIn(schema, "x-mcp-header"); len(path) > 0 && headerName.MatchString(name) {
		found = append(found, mirror{header: MirrorPrefix + name, path: path})
	}
	if len(path) < maxMirrorDepth {
		for name, property := range membersOf(membersOf(schema)["properties"]) {
			found = append(found, mirrorsAt(property, append(slices.Clip(path), name))...)
		}
	}
	return found
}

// membersOf is empty for what is no object.
func membersOf(value []byte) (members map[string]jsontext.Value) {
	if strictjson.Unmarshal(value, &members, lenient) != nil {
		return nil
	}
	return members
}

// Set adds the headers for a call's arguments. One that is absent has none.
func (m Mirrors) Set(header http.Header, arguments []byte) {
	if len(m) == 0 {
		return
	}
	members := membersOf(arguments)
	for _, one := range m {
		argument := members[one.path[0]]
		for _, key := range one.path[1:] {
			argument = membersOf(argument)[key]
		}
		switch argument.Kind() {
		case '"':
			text, _ := jsontext.AppendUnquote(nil, argument) // It mends what is not UTF-8.
			header.Set(one.header, EncodeHeader(string(text)))
		case 't', 'f':
			header.Set(one.header, string(argument))
		case '0':
			number, err := strconv.ParseFloat(string(argument), 64)
			if err == nil && number == math.Trunc(number) && math.Abs(number) <= maxSafeInteger {
				header.Set(one.header, strconv.FormatInt(int64(number), 10))
			}
		default:
		}
	}
}

package schema

import (
	"errors"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	// These are for one pattern. Compiling nested groups takes memory that grows with their square.
	maxPatternBytes, maxGroups = 16 << 10, 200
	// maxProperties is for all of a schema's patterns, since each \p{…} can stand for hundreds of ranges.
	maxProperties = 1000
)

// patterns are a schema's, compiled, by their source. Its copies share them.
type patterns map[string]*regexp2.Regexp

// compilePattern reads ECMA-262's with the flag u, as JSON Schema says (2020-12 Core §6.4). Schemas from TypeScript
// servers have lookaheads, which Go's lack.
func compilePattern(source string) (*regexp2.Regexp, error) {
	respelt, err := respell(source)
	if err != nil {
		return nil, err
	}
	compiled, err := regexp2.Compile(respelt, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, errNoPattern
	}
	compiled.MatchTimeout = patternTime
	return compiled, nil
}

// errNoPattern completes a sentence that begins with a keyword.
var errNoPattern = errors.New("has a regular expression that is malformed, or that dialects read in different ways")

func (t *translator) addPattern(n *node, keyword, source string) *UnusableError {
	if t.patterns[source] != nil {
		return nil
	}
	if len(source) > maxPatternBytes || strings.Count(source, "(") > maxGroups {
		return n.fault(keyword, "has a regular expression of more than 16 KiB, or with more than 200 groups")
	}
	if t.properties += strings.Count(strings.ToLower(source), `\p`); t.properties > maxProperties {
		return n.fault(keyword, "brings the schema's Unicode properties to more than 1,000")
	}
	compiled, err := compilePattern(source)
	if err != nil {
		return n.fault(keyword, err.Error())
	}
	t.patterns[source] = compiled
	return nil
}

// find compiles only what a metaschema has.
func (p patterns) find(source string) (*regexp2.Regexp, error) {
	if compiled := p[source]; compiled != nil {
		return compiled, nil
	}
	return compilePattern(source)
}

// A pattern spends the time of one copy's meter.
type pattern struct {
	*regexp2.Regexp
	meter *meter
}

func (p pattern) MatchString(text string) bool {
	defer p.meter.spendOnPattern(time.Now())
	matches, err := p.Regexp.MatchString(text)
	if err != nil {
		panic(errTooCostly)
	}
	return matches
}

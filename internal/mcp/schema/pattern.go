package schema

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	// These are for one pattern. Compiling nested groups takes memory that grows with their square.
	maxPatternBytes, maxGroups = 16 << 10, 200
	// maxProperties is for all of a schema's patterns, since each \p{…} can stand for hundreds of ranges.
	maxProperties = 1000
	// maxFolded is for all that ignore case. The compiler visits each character of a set, which can be a million.
	maxFolded = 50
	// compileTime is for all of them too. None is begun after it.
	compileTime = 5 * time.Second
)

var (
	ignoresCase = regexp.MustCompile(`\(\?[ms]*i`)
	// wideSet finds each dot, escape and range that may reach beyond ASCII, once plainEscapes have gone.
	wideSet      = regexp.MustCompile(`\.|\\[DSWpP]|-(\\[uUx]|\\?[[:^ascii:]])`)
	plainEscapes = strings.NewReplacer(`\\`, "_", `\.`, "_")
)

// patternCost is what a schema's patterns have taken to compile.
type patternCost struct {
	properties, folded int
	time               time.Duration
}

// add counts a pattern before it is compiled, and says which limit it passes, if any.
func (c *patternCost) add(source string) (problem string) {
	c.properties += strings.Count(source, `\p`) + strings.Count(source, `\P`)
	if ignoresCase.MatchString(source) {
		c.folded += len(wideSet.FindAllStringIndex(plainEscapes.Replace(source), maxFolded+1))
	}
	switch {
	case len(source) > maxPatternBytes || strings.Count(source, "(") > maxGroups:
		return "has a regular expression of more than 16 KiB, or with more than 200 groups"
	case c.properties > maxProperties:
		return "brings the schema's Unicode properties to more than 1,000"
	case c.folded > maxFolded:
		return "ignores case, and brings the schema's wide sets of characters that do so to more than 50"
	case c.time > compileTime:
		return "comes after others that took 5 seconds to compile"
	default:
		return ""
	}
}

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
	if problem := t.patternCost.add(source); problem != "" {
		return n.fault(keyword, problem)
	}
	began := time.Now()
	compiled, err := compilePattern(source)
	t.patternCost.time += time.Since(began)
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

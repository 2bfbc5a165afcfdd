package schema

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Each of these matches at the start of what is left of a pattern.
var (
	quantifier    = regexp.MustCompile(`^\{(\d+(,\d*)?|,\d+)\}`)
	groupOpening  = regexp.MustCompile(`^\(\?([:=!>]|<[=!]|<[^>]+>|[ims]*(-[ims]+)?[:)])`)
	pythonGroup   = regexp.MustCompile(`^\(\?P<(\w+)>`)
	pythonRepeat  = regexp.MustCompile(`^\(\?P=(\w+)\)`)
	property      = regexp.MustCompile(`^\\([pP])(?:\{(\^?)([\w=]+)\}|([A-Z]))`)
	ownEscape     = regexp.MustCompile(`^\\([bfnrtv]|c[A-Za-z]|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|u\{[[:xdigit:]]+\})`)
	surrogatePair = regexp.MustCompile(`^\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)
	otherHex      = regexp.MustCompile(`^\\(?:x\{([[:xdigit:]]+)\}|U([[:xdigit:]]{8}))`)
	octal         = regexp.MustCompile(`^\\([0-3][0-7]{0,2})`)
	setEscape     = regexp.MustCompile(`^\\[dDsSwW]`)
	outsideEscape = regexp.MustCompile(`^\\([ABz]|[1-9]\d*|k<[^>]+>)`)
	posixClass    = regexp.MustCompile(`^\[:(\^?[a-z]+):\]`)
	// leadingBracket is one in a class that a later bracket closes, as in [^]]. ECMA-262 would end the class there.
	leadingBracket = regexp.MustCompile(`^\]([^][\\]|\\.)*\]`)
)

// posixClasses are ASCII's, as in RE2, PCRE and Rust.
var posixClasses = map[string]string{
	"alnum":  `0-9A-Za-z`,
	"alpha":  `A-Za-z`,
	"ascii":  `\x00-\x7f`,
	"blank":  `\t\x20`,
	"cntrl":  `\x00-\x1f\x7f`,
	"digit":  `0-9`,
	"graph":  `\x21-\x7e`,
	"lower":  `a-z`,
	"print":  `\x20-\x7e`,
	"punct":  `\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e`,
	"space":  `\t-\r\x20`,
	"upper":  `A-Z`,
	"word":   `\w`,
	"xdigit": `0-9A-Fa-f`,
}

// A respeller writes a pattern as ECMA-262 takes it with the flag u. What is valid there keeps its meaning. Beyond
// that, it reads what Annex B allows, such as \:, and what Python, Go, Rust and PCRE have with one meaning.
type respeller struct {
	rest string
	out  strings.Builder
	// hasInnerBracket says that a class had a [, which some dialects take for the start of another.
	hasInnerBracket bool
}

func respell(source string) (string, error) {
	r := &respeller{rest: source}
	for r.rest != "" {
		if !r.term() {
			return "", errNoPattern
		}
	}
	return r.out.String(), nil
}

// take consumes a match, and returns it with its groups, or nil.
func (r *respeller) take(form *regexp.Regexp) []string {
	match := form.FindStringSubmatch(r.rest)
	if match != nil {
		r.rest = r.rest[len(match[0]):]
	}
	return match
}

func (r *respeller) skip(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

func (r *respeller) next() rune {
	character, size := utf8.DecodeRuneInString(r.rest)
	r.rest = r.rest[size:]
	return character
}

func literal[Code rune | uint64](code Code) string { return fmt.Sprintf(`\u{%x}`, code) }

// term copies one thing outside a class, and reports whether it is understood.
func (r *respeller) term() bool {
	var text string
	switch r.rest[0] {
	case '[':
		return r.class()
	case '(':
		text = r.group()
	case '\\':
		text = r.escapeOutside()
	case '{':
		if match := r.take(quantifier); match != nil {
			text = strings.Replace(match[0], "{,", "{0,", 1)
		} else {
			text = literal(r.next())
		}
	case ']':
		if !r.hasInnerBracket {
			text = literal(r.next())
		}
	case '}':
		text = literal(r.next())
	default:
		text = string(r.next())
	}
	r.out.WriteString(text)
	return text != ""
}

// group is empty for an opening that is not understood. So are the escapes.
func (r *respeller) group() string {
	if !strings.HasPrefix(r.rest, "(?") {
		return string(r.next())
	}
	if match := r.take(pythonGroup); match != nil {
		return "(?<" + match[1] + ">"
	}
	if match := r.take(pythonRepeat); match != nil {
		return `\k<` + match[1] + ">"
	}
	if match := r.take(groupOpening); match != nil {
		return match[0]
	}
	return ""
}

func (r *respeller) escapeOutside() string {
	if r.skip(`\Z`) { // It is Python's end of the text.
		return `\z`
	}
	if match := r.take(outsideEscape); match != nil {
		return match[0]
	}
	text, _ := r.escape()
	return text
}

// escape reads one that means the same in a class and outside, and says whether it stands for many characters.
func (r *respeller) escape() (text string, isSet bool) {
	if match := r.take(setEscape); match != nil {
		return match[0], true
	}
	if match := r.take(property); match != nil {
		return propertyEscape(match[3]+match[4], (match[1] == "P") != (match[2] == "^")), true
	}
	for _, form := range []*regexp.Regexp{surrogatePair, ownEscape} {
		if match := r.take(form); match != nil {
			return match[0], false
		}
	}
	if match := r.take(otherHex); match != nil {
		return `\u{` + match[1] + match[2] + "}", false
	}
	if match := r.take(octal); match != nil {
		code, _ := strconv.ParseUint(match[1], 8, 8) // It has matched.
		return literal(code), false
	}
	if r.skip(`\`); r.rest == "" {
		return "", false
	}
	// An escaped letter or digit has a meaning in some dialect. Any other character stands for itself in all.
	character := r.next()
	if character < utf8.RuneSelf && (unicode.IsLetter(character) || unicode.IsDigit(character)) {
		return "", false
	}
	return literal(character), false
}

// propertyEscape also takes the name of a script by itself, as in \p{Greek}.
func propertyEscape(name string, isNegated bool) string {
	if unicode.Scripts[name] != nil {
		name = "Script=" + name
	}
	if isNegated {
		return `\P{` + name + "}"
	}
	return `\p{` + name + "}"
}

// class copies one, and reports whether it is understood.
func (r *respeller) class() bool {
	r.out.WriteRune(r.next())
	if r.skip("^") {
		r.out.WriteString("^")
	}
	for isFirst := true; isFirst && leadingBracket.MatchString(r.rest) || !r.skip("]"); isFirst = false {
		low, lowIsSet := r.classAtom()
		if low == "" {
			return false
		}
		r.out.WriteString(low)
		if strings.HasPrefix(r.rest, "-]") || !r.skip("-") {
			continue
		}
		high, highIsSet := r.classAtom()
		switch {
		case high == "":
			return false
		case lowIsSet || highIsSet: // As in [\w-.], it is no range (ECMA-262 §B.1.2).
			r.out.WriteString(literal('-') + high)
		default:
			r.out.WriteString("-" + high)
		}
	}
	r.out.WriteString("]")
	return true
}

func (r *respeller) classAtom() (text string, isSet bool) {
	switch {
	case r.rest == "":
		return "", false
	case r.rest[0] == '\\':
		return r.escape()
	case r.rest[0] == '[':
		if match := r.take(posixClass); match != nil {
			return posixClasses[match[1]], true
		}
		r.hasInnerBracket = true
	}
	return literal(r.next()), false
}

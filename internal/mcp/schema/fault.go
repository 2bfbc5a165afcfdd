package schema

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// maxPlace is how many characters of a JSON pointer an error repeats.
const maxPlace = 200

// An UnusableError says why no call of a tool can be checked.
type UnusableError struct {
	// Keyword is the one at fault, or inputSchema for the whole.
	Keyword string `json:"keyword"`
	// Pointer leads from the input schema to the subschema that has the keyword. It is the server's text.
	Pointer string `json:"pointer"`
	// Problem completes a sentence that begins with the keyword, in our words.
	Problem string `json:"problem"`
}

const wholeSchema = "inputSchema"

// ErrLargeDefinition is for a tool that is beyond MaxDefinitionBytes.
var ErrLargeDefinition = &UnusableError{Keyword: wholeSchema, Problem: "is in a definition of more than 256 KiB"}

var errUnreadable = &UnusableError{Keyword: wholeSchema, Problem: "is not a JSON Schema that stands by itself"}

// Cause names the keyword, its place and its problem. The place is escaped, so it hides nothing.
func (e *UnusableError) Cause() string {
	if e.Pointer == "" {
		return e.Keyword + " " + e.Problem
	}
	return fmt.Sprintf("%s at %+.*q %s", e.Keyword, maxPlace, e.Pointer, e.Problem)
}

func (e *UnusableError) Error() string {
	return e.Cause() + ", so no call can be checked. Its author must correct it"
}

// describe words a failed validation. It quotes the schema's words, and nothing of the arguments.
func (t *translation) describe(invalid *jsonschema.ValidationError) error {
	for len(invalid.Causes) > 0 {
		invalid = invalid.Causes[0]
	}
	if format, ok := invalid.ErrorKind.(*kind.Format); ok {
		if early, ok := errors.AsType[*jsonschema.ValidationError](format.Err); ok { // The meter found it.
			return t.describe(early)
		}
	}
	place := strings.ReplaceAll(t.placeOf(invalid.SchemaURL), "/properties/", ".")
	place = cmp.Or(strings.TrimPrefix(place, "."), "the object")
	switch fault := invalid.ErrorKind.(type) {
	case *kind.Required:
		return fmt.Errorf("%s lacks %s", place, strings.Join(fault.Missing, " and "))
	case *kind.Type:
		return fmt.Errorf("%s must be of type %s", place, strings.Join(fault.Want, " or "))
	default:
		keywords := append([]string{"its schema"}, fault.KeywordPath()...)
		return fmt.Errorf("%s fails %s", place, strings.Join(keywords, " "))
	}
}

// explain words an error of the compiler. The translation has checked each keyword, so it is about a reference.
func (t *translation) explain(err error) *UnusableError {
	if twice, ok := errors.AsType[*jsonschema.DuplicateIDError](err); ok {
		return &UnusableError{Keyword: "$id", Pointer: t.origins[twice.Ptr1], Problem: "is another subschema's too"}
	}
	if twice, ok := errors.AsType[*jsonschema.DuplicateAnchorError](err); ok {
		return &UnusableError{Keyword: "$anchor", Pointer: t.origins[twice.Ptr1], Problem: "is another subschema's too"}
	}
	if t.stray != nil {
		return t.stray.fault(t.stray.written, "leads to nothing in this schema")
	}
	return errUnreadable
}

// Package schema checks a tool's arguments against its input schema.
//
// Servers write JSON Schema in five drafts, in OpenAPI's dialect, and in mixtures of them. A schema is first held to
// the limits (survey.go), and then translated into plain 2020-12 (translate.go), keyword by keyword (keyword.go), with
// its references (reference.go) and its patterns (pattern.go). What has one plain meaning is enforced, and anything
// else makes the schema unusable (fault.go). A check is metered (meter.go), and ends with the keys (spelling.go).
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// MaxDefinitionBytes is the most that a tool may have to be called, without the space between its tokens.
const MaxDefinitionBytes = 256 << 10

// location is the base of a schema without an ID.
const location = "authz:///tool"

// Input is a tool's input schema. It is safe for concurrent use.
type Input struct {
	document any
	plain    *translation
	// copies are compiled. Each has a meter that serves one call at a time.
	copies sync.Pool
}

type compiledSchema struct {
	root *jsonschema.Schema
	// dynamicAnchors has, by name, all that a $dynamicRef could lead to.
	dynamicAnchors map[string][]*jsonschema.Schema
	// constants are the texts in each schema's const and enum, which the meter takes out of it.
	constants map[*jsonschema.Schema][]string
	meter
}

// Read takes a tool as its server lists it. One without an input schema takes any object.
func Read(definition json.RawMessage) (*Input, *UnusableError) {
	var compact bytes.Buffer
	if json.Compact(&compact, definition) != nil {
		return nil, errUnreadable
	}
	if compact.Len() > MaxDefinitionBytes {
		return nil, ErrLargeDefinition
	}
	parsed, _ := jsonschema.UnmarshalJSON(&compact) // It has just been read.
	tool, isObject := parsed.(object)
	if !isObject {
		return nil, errUnreadable
	}
	s := &Input{document: tool[wholeSchema]}
	if s.document == nil {
		s.document = object{}
	}
	fault := new(survey).check("", wholeSchema, s.document)
	if fault != nil {
		return nil, fault
	}
	if s.plain, fault = translate(s.document); fault != nil {
		return nil, fault
	}
	first, fault := s.plain.compile()
	if fault != nil {
		return nil, fault
	}
	s.copies.Put(first)
	return s, nil
}

// Document is the schema as it was sent, decoded. It must not be changed.
func (s *Input) Document() any { return s.document }

func (t *translation) compile() (c *compiledSchema, fault *UnusableError) {
	defer func() {
		if recover() != nil { // The library's, on a schema that it cannot take.
			c, fault = nil, errUnreadable
		}
	}()
	c = &compiledSchema{dynamicAnchors: map[string][]*jsonschema.Schema{}}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // A reference leads to no file and no host.
	compiler.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) {
		compiled, err := t.patterns.find(source)
		return pattern{compiled, &c.meter}, err
	})
	err := compiler.AddResource(location, t.root)
	if err == nil {
		c.root, err = compiler.Compile(location)
	}
	if err != nil {
		return nil, t.explain(err)
	}
	for _, pointer := range t.dynamicAnchors {
		// One that a check can reach has been compiled already.
		if anchored, err := compiler.Compile(location + fragment(pointer)); err == nil {
			c.dynamicAnchors[anchored.DynamicAnchor] = append(c.dynamicAnchors[anchored.DynamicAnchor], anchored)
		}
	}
	all := reachable([]*jsonschema.Schema{c.root}, c.subschemas)
	if looping := c.firstLoop(all); looping != nil {
		const problem = "applies a subschema to one value without end"
		return nil, &UnusableError{Keyword: "$ref", Pointer: t.placeOf(looping.Location), Problem: problem}
	}
	c.constants = map[*jsonschema.Schema][]string{}
	for _, s := range all {
		c.constants[s] = constantTexts(s)
		c.count(s)
	}
	return c, nil
}

// with lends a compiled copy, whose meter has just been started.
func (s *Input) with(use func(*compiledSchema) error) (err error) {
	c, isSpare := s.copies.Get().(*compiledSchema)
	if !isSpare {
		var fault *UnusableError
		if c, fault = s.plain.compile(); fault != nil {
			return fault
		}
	}
	defer s.copies.Put(c)
	defer func() {
		if failure := recover(); failure != nil {
			if err, _ = failure.(error); !errors.Is(err, errTooCostly) {
				err = errUnreadable
			}
		}
	}()
	c.meter = meter{began: time.Now()}
	return use(c)
}

// Check takes arguments whose numbers are json.Number. Its error quotes the schema's words, and nothing of them.
func (s *Input) Check(arguments map[string]any) error {
	return s.with(func(c *compiledSchema) error {
		err := c.root.Validate(arguments)
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
			return s.plain.describe(invalid)
		} else if err != nil {
			return errUnreadable
		}
		return c.checkSpelling([]*jsonschema.Schema{c.root}, arguments)
	})
}

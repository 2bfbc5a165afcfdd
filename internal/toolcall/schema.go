package toolcall

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

var errUnusableSchema = errors.New("it is not a JSON Schema that stands by itself, so no call can be checked. Its author must correct it")

// inputSchema is a tool's. It keeps compiled copies, since each has a meter that serves one call at a time.
type inputSchema struct {
	tool   map[string]any
	copies sync.Pool
}

type meteredSchema struct {
	*jsonschema.Schema
	meter
}

func readSchema(definition string) *inputSchema {
	parsed, _ := jsonschema.UnmarshalJSON(strings.NewReader(definition)) // It has had a fingerprint made.
	tool, _ := parsed.(map[string]any)
	return &inputSchema{tool: tool}
}

func (s *inputSchema) take() (*meteredSchema, error) {
	if spare, ok := s.copies.Get().(*meteredSchema); ok {
		return spare, nil
	}
	var found survey
	if !found.fits("", s.tool["inputSchema"]) {
		return nil, errLargeSchema
	}
	const location = "authz:tool"
	fresh, compiler := new(meteredSchema), jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // A reference leads to no file and no host.
	compiler.UseRegexpEngine(fresh.compilePattern)
	err := compiler.AddResource(location, s.tool["inputSchema"])
	if err == nil {
		fresh.Schema, err = compiler.Compile(location)
	}
	if err != nil {
		return nil, errUnusableSchema
	}
	entries := []*jsonschema.Schema{fresh.Schema}
	for _, fragment := range found.dynamicAnchors {
		anchored, _ := compiler.Compile(location + "#" + fragment) // One that a check can reach has been compiled already.
		entries = append(entries, anchored)
	}
	fresh.attachTo(entries)
	return fresh, nil
}

// check returns an error that quotes the schema's words, and nothing of the arguments.
func (s *inputSchema) check(args *arguments) (err error) {
	var schema *meteredSchema
	defer func() {
		if failure := recover(); failure != nil {
			if err, _ = failure.(error); schema == nil || !errors.Is(err, errTooCostly) {
				err = errUnusableSchema
			}
		}
	}()
	if schema, err = s.take(); err != nil {
		return err
	}
	defer s.copies.Put(schema)
	schema.meter = meter{began: time.Now()}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(args.values)); ok {
		return describe(invalid)
	}
	return checkSpelling(&schema.meter, []*jsonschema.Schema{schema.Schema}, args.values)
}

func describe(invalid *jsonschema.ValidationError) error {
	for len(invalid.Causes) > 0 {
		invalid = invalid.Causes[0]
	}
	if format, ok := invalid.ErrorKind.(*kind.Format); ok {
		if early, ok := errors.AsType[*jsonschema.ValidationError](format.Err); ok { // The meter found it.
			return describe(early)
		}
	}
	_, place, _ := strings.Cut(invalid.SchemaURL, "#")
	if place = strings.TrimPrefix(strings.ReplaceAll(place, "/properties/", "."), "."); place == "" {
		place = "the object"
	}
	switch fault := invalid.ErrorKind.(type) {
	case *kind.Required:
		return fmt.Errorf("%s lacks %s", place, strings.Join(fault.Missing, " and "))
	case *kind.Type:
		return fmt.Errorf("%s must be of type %s", place, strings.Join(fault.Want, " or "))
	default:
		return fmt.Errorf("%s fails %s", place, strings.Join(append([]string{"its schema"}, fault.KeywordPath()...), " "))
	}
}

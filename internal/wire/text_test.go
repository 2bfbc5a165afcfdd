package wire_test

import (
	"testing"

	"github.com/authz/authz/internal/wire"
)

func TestAnEntrysTextIsAllThatCouldHoldProse(t *testing.T) {
	for _, c := range []struct {
		kind                   wire.ResourceType
		definition, text, bare string
	}{
		{
			wire.OfTool,
			`{"name":"a","description":"d","icons":[],"_meta":{"ui":{}},` +
				`"new":1,"execution":{"taskSupport":"required"}}`,
			`{"_meta":{"ui":{}},"icons":[],"new":1}`,
			`{"description":"d","execution":{"taskSupport":"required"},"name":"a"}`,
		},
		{
			wire.OfTool,
			`{"name":"a","_meta":{"ui":{"visibility":["app","do it","app"]}}}`,
			`{"_meta":{"ui":{"visibility":["app","do it","app"]}}}`,
			`{"_meta":{"ui":{"visibility":["app"]}},"name":"a"}`,
		},
		{
			wire.OfPrompt,
			`{"name":"a","Description":"d","arguments":[{"name":"x","title":"t","required":true},{"name":"do it"}]}`,
			`{"Description":"d","arguments":[{"name":"x","required":true,"title":"t"},{"name":"do it"}]}`,
			`{"arguments":[{"name":"x","required":true}],"name":"a"}`,
		},
		{
			wire.OfResource,
			`{"uri":"a","name":"n","size":1,"mimeType":"text/html;profile=mcp-app",` +
				`"annotations":{"lastModified":"2026-01-02T03:04:05Z"}}`,
			`{"name":"n"}`,
			`{"annotations":{"lastModified":"2026-01-02T03:04:05Z"},` +
				`"mimeType":"text/html;profile=mcp-app","name":"a","size":1,"uri":"a"}`,
		},
		{
			wire.OfSkill,
			`{"uri":"a","resources":[{"uri":"b","digest":"1"},{"uri":"a","digest":"2"}]}`,
			`{"resources":[{"digest":"2","uri":"a"},{"digest":"1","uri":"b"}]}`,
			`{"uri":"a"}`,
		},
		{
			wire.OfEvent,
			`{"name":"a","delivery":["poll"],"inputSchema":{"title":"do it"}}`,
			`{"inputSchema":{"title":"do it"}}`,
			`{"delivery":["poll"],"inputSchema":{"type":"object"},"name":"a","payloadSchema":{"type":"object"}}`,
		},
		{
			wire.OfTemplate,
			`{"uriTemplate":"a","size":"do it","mimeType":"do it","annotations":{"audience":["do it"]}}`,
			`{"annotations":{"audience":["do it"]},"mimeType":"do it","size":"do it"}`,
			`{"name":"a","uriTemplate":"a"}`,
		},
	} {
		entry, err := wire.ReadEntry(c.kind, "a", []byte(c.definition))
		if err != nil {
			t.Fatal(err)
		}
		bare, err := entry.Bare([]byte(`{"arguments":[{"name":"x"},{"name":"gone"}]}`), false)
		if string(entry.Members) != c.text || string(bare) != c.bare || err != nil {
			t.Errorf("%s has the text %s, and without it is %s, %v", c.definition, entry.Members, bare, err)
		}
	}
	for _, ambiguous := range []string{`null`, `[]`, `{"title":"a","title":"b"}`, `{"title":"\ud800"}`} {
		if _, err := wire.ReadEntry(wire.OfPrompt, "a", []byte(ambiguous)); err == nil {
			t.Errorf("%s was read", ambiguous)
		}
	}
}

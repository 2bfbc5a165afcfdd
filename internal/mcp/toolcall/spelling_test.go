package toolcall_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func TestKeysMayDifferInCaseUnlessTheContractCouldBeMisled(t *testing.T) {
	const (
		schema = `{"type": "object", "properties": {"-c": {}, "-C": {}, "env": {"type": "object"}}}`
		flags  = `{"-c":1,"-C":2}`
		proxy  = `{"env":{"http_proxy":"a","HTTP_PROXY":"b"}}`
		modes  = `{"env":{"mode":"safe","Mode":"wipe"}}`
	)
	// Each has arguments that run, and that are invalid, between spaces.
	tests := []struct{ contract, run, invalid string }{
		{`rate: 99/m`, flags + " " + proxy + ` {"a":1,"A":2}`, `{"env":{},"ENV":{}} {"a":1,"A\u0000":2}`},
		{`when: 'size(args.env) < 3 && has(args.env) && !has(args.env.PATH)'`, proxy, `{"env":{"path":"a"}}`},
		{
			`when: '!has(args.opts) || args.opts.http_proxy == "a"'`,
			proxy,
			`{"opts":{"http_proxy":"a","HTTP_PROXY":"b"}}`,
		},
		{`when: 'args.env["http_proxy"] == "a"'`, `{"env":{"http_proxy":"a","b":1,"B":2}}`, proxy},
		{`when: 'args.env.mode == "safe" || args.env.Mode == "safe"'`, `{"env":{"mode":"safe"}}`, modes},
		{`when: 'args.env.mode == "safe" && !has(args.Mode)'`, `{"env":{"mode":"safe"}}`, modes},
		{`when: 'args.env.exists(k, args.env[k] == "safe")'`, `{"env":{"mode":"safe"},"a":1,"A":2}`, modes},
		{`when: 'args.env[args.key] == "safe"'`, `{"key":"a","env":{"a":"safe"}}`, `{"key":"mode",` + modes[1:]},
		{
			`when: 'args.all.all(i, !has(i.force))'`,
			`{"all":[{"a":1}]}`,
			`{"all":[{"Force":1}]} {"all":[{"a":1,"A":2}]}`,
		},
		{`when: 'args.all.all(args, !has(args.force))'`, `{"all":[{"a":1}]}`, `{"all":[{"Force":1}]}`},
		{`when: '[args].all(a, !has(a.force))'`, `{"a":1}`, `{"Force":1} ` + flags},
		{`when: '!has(.args.force)'`, flags, `{"Force":1}`},
		{`when: '!("-c" in args)'`, proxy, `{"-C":2} ` + flags},
		{`when: 'args["-c"] == 1 && args["-C"] == 2'`, flags, ""},
		{`approval: {when: 'has(args.env.mode) && args.env.mode != "safe"'}`, proxy, modes},
		{`log_args: [zone, "-c"]`, flags, `{"zone":"test","ZONE":"live"}`},
		{`idempotency_key: id`, `{"id":"a","b":1,"B":2}`, `{"id":"b","ID":"c"}`},
	}
	contracts := make([]string, len(tests))
	for i, test := range tests {
		contracts[i] = fmt.Sprintf("{name: t%d, risk: read, scope: notes.read, %s}", i, test.contract)
	}
	o := startNotes(testbed.New(t), "tools: ["+strings.Join(contracts, ", ")+"]")
	for i, test := range tests {
		name := fmt.Sprint("t", i)
		o.offer(name, "Runs.", schema)
		for arguments := range strings.FieldsSeq(test.run) {
			o.Call(o.token, name, arguments).Ran()
		}
		for arguments := range strings.FieldsSeq(test.invalid) {
			o.Call(o.token, name, arguments).Stopped(wire.ArgumentsInvalid, "case")
		}
	}
}

func TestAToolWithoutASchemaCanBeCalled(t *testing.T) {
	o := startNotes(testbed.New(t), testbed.NotesContracts)
	e := o.enforcerFor(ada, o.w)
	for _, told := range []string{`{"definition": {"name": "search"}}`, "{}"} {
		if verdict := e.ask(wire.CallTool, hello, told); !verdict.Decision {
			t.Errorf("with %s: %+v", told, verdict.Context)
		}
	}
}

// Go's encoding/json takes the last of two such keys, so the two orders are two calls.
func TestAnApprovalKeepsTheOrderOfKeysThatDifferInCase(t *testing.T) {
	const asked, swapped = `{"at": {"dir": "tmp", "DIR": "etc"}}`, `{"at": {"DIR": "etc", "dir": "tmp"}}`
	o := startNotes(testbed.New(t).WithSignIn(), testbed.NotesContracts)
	o.offer("purge", "Purges.", anyObject)
	link := o.pending(o.token, asked)
	page := o.w.Browser(ada).Open(strings.TrimPrefix(link, o.w.Issuer)).OK().Body
	if _, after, _ := strings.Cut(page, "tmp"); !strings.Contains(after, "DIR") {
		t.Error("the page has the keys in another order than the server gets")
	}
	o.answer(ada, link, "allow")
	o.pending(o.token, swapped)
	o.Call(o.token, "purge", strings.ReplaceAll(asked, " ", "")).Ran()
}

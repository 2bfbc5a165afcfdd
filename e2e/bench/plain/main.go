// Command plain is the yardstick for tool calls. Alone it is an MCP server that does no work.
// Given a URL, it is Go's own reverse proxy to that, which checks nothing and records nothing.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"time"
)

var results = map[string]string{
	"initialize": `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},` +
		`"serverInfo":{"name":"a","version":"1"}}`,
	"tools/list": `{"tools":[{"name":"search","inputSchema":` +
		`{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}}]}`,
	"tools/call": `{"content":[{"type":"text","text":"There are no unpaid invoices."}]}`,
}

// manyTools are twenty, each with a description and a schema of a usual size.
func manyTools() string {
	const tool = `{"name":"tool%d","description":%q,"inputSchema":{"type":"object","properties":{` +
		`"query":{"type":"string","description":%q},"limit":{"type":"integer"}},"required":["query"]}}`
	tools := make([]string, 20)
	for i := range tools {
		tools[i] = fmt.Sprintf(tool, i, strings.Repeat("It finds records. ", 16), strings.Repeat("What to find. ", 6))
	}
	return `{"tools":[` + strings.Join(tools, ",") + "]}"
}

func main() { log.Fatal(serve()) }

func serve() error {
	var handler http.Handler = http.HandlerFunc(answer)
	if len(os.Args) > 1 {
		backend, err := url.Parse(os.Args[1])
		if err != nil {
			return err
		}
		proxy := httputil.NewSingleHostReverseProxy(backend)        //nolint:gosec // The benchmark names its backend.
		proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256} // With the usual two, it would mostly dial.
		handler = proxy
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println("http://" + listener.Addr().String())
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	return server.Serve(listener)
}

func answer(w http.ResponseWriter, r *http.Request) {
	var message struct {
		ID     json.RawMessage `json:"id"`
		Method string          `json:"method"`
	}
	err := json.NewDecoder(r.Body).Decode(&message)
	result, isKnown := results[message.Method]
	if message.Method == "tools/list" && strings.HasPrefix(r.URL.Path, "/many/") {
		result = manyTools()
	}
	switch {
	case err == nil && message.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	case isKnown:
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, message.ID, result)
	default:
		w.WriteHeader(http.StatusBadRequest)
	}
}

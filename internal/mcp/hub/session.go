package hub

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"slices"
	"sync"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/wire"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"

	statelessVersion, sessionVersion = "2026-07-28", "2025-11-25"

	maxCapabilities, maxClientName = 1024, 100

	instructions = "This address stands for all the MCP servers that the user's company lets them use. " +
		"A tool or a prompt is named SERVER__NAME, and a resource's URI begins with mcp://SERVER/. " +
		"Apps' pages, skills and events are only at each server's own address."
)

var sessionVersions = []string{sessionVersion, "2025-06-18", "2025-03-26", "2024-11-05"}

// A client is what a server is told of whoever sends a message. A session's ID is this, sealed for its caller.
type client struct {
	// Session is empty for a client that has none.
	Session      string `json:"s"`
	Version      string `json:"v"`
	Capabilities object `json:"c"`
	Info         object `json:"i"`
}

// clientOf keeps only the capabilities whose messages the hub can bring to the right party.
func clientOf(version string, capabilities, info object) client {
	c := client{Version: version, Capabilities: object{}, Info: object{}}
	for _, name := range []string{"elicitation", "sampling", "roots"} {
		if declared := capabilities[name]; declared.Kind() == '{' && len(declared) < maxCapabilities/3 {
			c.Capabilities[name] = declared
		}
	}
	if capabilities.Within("extensions")[wire.TasksExtension] != nil && version == statelessVersion {
		c.Capabilities["extensions"] = encode(object{wire.TasksExtension: encode(object{})})
	}
	for _, name := range []string{"name", "version"} {
		c.Info[name] = encode("unknown")
		if text := info.Text(name); text != "" && len(text) <= maxClientName {
			c.Info[name] = encode(text)
		}
	}
	return c
}

// mayBeAsked reports whether a server could send the client a request.
func (c *client) mayBeAsked() bool {
	return c.Capabilities["elicitation"] != nil || c.Capabilities["sampling"] != nil || c.Capabilities["roots"] != nil
}

func (v *visit) meetClient() error {
	named := v.incoming.Header.Get(versionHeader)
	isKnown := named == "" || named == statelessVersion || slices.Contains(sessionVersions, named)
	switch id := v.incoming.Header.Get(sessionHeader); {
	case v.IsStateless:
		meta := v.Params.Within("_meta")
		version := meta.Text(mcp.MetaKeyProtocolVersion)
		v.client = clientOf(version, meta.Within(mcp.MetaKeyClientCapabilities), meta.Within(mcp.MetaKeyClientInfo))
		if version != statelessVersion {
			v.refuseVersion(version)
			return errCancelled
		}
	case v.Method == wire.Initialize:
		version := v.Params.Text("protocolVersion")
		if !slices.Contains(sessionVersions, version) {
			version = sessionVersion
		}
		v.client = clientOf(version, v.Params.Within("capabilities"), v.Params.Within("clientInfo"))
		v.client.Session = rand.Text()
	case !isKnown: // 2025-11-25, "Protocol Version Header"
		v.refuseVersion(named)
		return errCancelled
	case id == "":
		v.client = clientOf(sessionVersion, nil, nil)
	case !unseal(v, "session", id, &v.client):
		return errUnknownSession
	}
	return nil
}

func (v *visit) refuseVersion(version string) {
	supported := append([]string{statelessVersion}, sessionVersions...)
	failure := object{
		"code":    encode(codeUnsupportedVersion),
		"message": encode("This version of MCP is not supported."),
		"data":    encode(object{"supported": encode(supported), "requested": encode(version)}),
	}
	v.reply.finish(http.StatusBadRequest, encode(v.response("error", encode(failure))))
}

func (v *visit) response(member string, value jsontext.Value) object {
	envelope := object{"jsonrpc": encode("2.0"), member: value}
	if v.ID != nil {
		envelope["id"] = v.ID
	}
	return envelope
}

// seal makes a value that only this caller can bring back.
func seal[T any](v *visit, kind string, value T) string {
	return base64.RawURLEncoding.EncodeToString(v.tenant.Key().Seal(encode(value), "one address", kind, v.caller))
}

func unseal[T any](v *visit, kind, text string, into *T) bool {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return false
	}
	plain, err := v.tenant.Key().Open(sealed, "one address", kind, v.caller)
	return err == nil && strictjson.Unmarshal(plain, into) == nil
}

// introduce offers the same whatever the caller may use now, since a server may be approved later.
func (v *visit) introduce() error {
	changing := jsontext.Value(`{"listChanged":true}`)
	capabilities := object{
		"tools":       changing,
		"prompts":     changing,
		"resources":   jsontext.Value(`{"listChanged":true,"subscribe":true}`),
		"completions": encode(object{}),
	}
	info := encode(object{"name": encode("authz"), "version": encode("1")})
	result := object{wire.Instructions: encode(instructions)}
	switch {
	case v.IsStateless != (v.Method == wire.Discover):
		return &rpcError{codeUnknownMethod, "This version of MCP has no such method."}
	case v.IsStateless:
		capabilities["extensions"] = encode(object{wire.TasksExtension: encode(object{})})
		result = uncached(result)
		result["supportedVersions"] = encode([]string{statelessVersion})
		result["_meta"] = encode(object{mcp.MetaKeyServerInfo: info})
	default:
		if v.client.Version == sessionVersion {
			capabilities["tasks"] = jsontext.Value(`{"cancel":{},"requests":{"tools":{"call":{}}}}`)
		}
		result["protocolVersion"] = encode(v.client.Version)
		result[wire.ServerInfo] = info
		v.reply.setHeader(sessionHeader, seal(v, "session", v.client))
	}
	result["capabilities"] = encode(capabilities)
	return v.give(result)
}

// endSession ends those that were begun for it at servers, as far as they answer in time.
func (v *visit) endSession(ctx context.Context, standing *toolcall.OneAnswer) error {
	if v.client.Session == "" {
		return errUnknownSession
	}
	notes, err := v.state.notesOf(ctx, v.tenant, v.key())
	if err != nil {
		return err
	}
	var ending sync.WaitGroup
	for _, kept := range notes {
		if server := standing.Catalog.Server(kept.Server); server != nil && kept.Link != nil {
			ending.Go(func() { v.wayTo(server).hangUp(ctx, kept.Link) })
		}
	}
	ending.Wait()
	if err := v.state.dropAll(ctx, v.tenant, v.key()); err != nil {
		return err
	}
	v.reply.status(http.StatusNoContent)
	return nil
}

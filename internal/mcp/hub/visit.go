package hub

import (
	"context"
	"net/http"
	"slices"

	"github.com/authz/authz/internal/mcp/enforcer"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// The methods that only the hub tells apart.
const (
	ping         = "ping"
	initialized  = "notifications/initialized"
	cancelled    = "notifications/cancelled"
	progress     = "notifications/progress"
	updated      = "notifications/resources/updated"
	acknowledged = "notifications/subscriptions/acknowledged"
	subscribe    = "resources/subscribe"
	unsubscribe  = "resources/unsubscribe"
)

// Codes of JSON-RPC 2.0 §5.1 and of MCP.
const (
	codeInvalidRequest     = -32600
	codeUnknownMethod      = -32601
	codeInvalidParams      = -32602
	codeInternal           = -32603
	codeHeaderMismatch     = -32020
	codeMissingCapability  = -32021
	codeUnsupportedVersion = -32022
)

// A visit is one message from a client.
type visit struct {
	*Hub
	*enforcer.Admission
	tenant   *tenant.Tenant
	incoming *http.Request
	reply    *reply
	// caller tells apart a person's clients, and stays when a token is renewed.
	caller string
	client client
}

func (h *Hub) newVisit(t *tenant.Tenant, w http.ResponseWriter, r *http.Request, admitted *enforcer.Admission) *visit {
	caller := string(encode([]string{admitted.Claims.Subject, admitted.Claims.IssuedTo()}))
	return &visit{Hub: h, Admission: admitted, tenant: t, incoming: r, reply: newReply(w, r), caller: caller}
}

// key names something of this caller's, in this session if there is one.
func (v *visit) key(about ...string) string {
	return v.tenant.Key().Derive(append([]string{"one address", v.caller, v.client.Session}, about...)...)
}

func (v *visit) serve(ctx context.Context) {
	defer v.reply.close()
	err := v.meetClient()
	if err == nil {
		err = v.answer(ctx)
	}
	if err != nil {
		v.fail(ctx, err)
	}
}

func (v *visit) answer(ctx context.Context) error {
	if isForServer(v.Method) {
		if v.Proof != nil { // RFC 9449 §11.1: it is spent however the rest ends.
			if _, err := v.confirm(ctx); err != nil {
				return err
			}
		}
		return v.route(ctx)
	}
	standing, err := v.confirm(ctx)
	switch {
	case err != nil:
		return err
	case v.Method == wire.Initialize, v.Method == wire.Discover:
		return v.introduce()
	case listingOf(v.Method) != nil:
		return v.list(ctx, standing, listingOf(v.Method))
	case v.Method == wire.OpenStream, v.Method == wire.Listen && v.IsStateless:
		return v.listen(ctx, standing)
	case v.Method == wire.EndSession:
		return v.endSession(ctx, standing)
	case v.Method == wire.Respond:
		return v.passResponse(ctx)
	case v.Method == cancelled && v.client.Session != "":
		return v.accept(v.passCancellation(ctx))
	case v.ID == nil:
		return v.accept(nil)
	case v.Method == ping && !v.IsStateless:
		return v.give(object{})
	default:
		return &rpcError{codeUnknownMethod, "The one address has no such method. Use the server's own address."}
	}
}

func isForServer(method string) bool {
	return wire.IsCall(method) || slices.Contains([]string{
		wire.Complete, subscribe, unsubscribe, "tasks/get", "tasks/result", "tasks/update", "tasks/cancel",
	}, method)
}

// confirm has the token decided on for this message.
func (v *visit) confirm(ctx context.Context) (*toolcall.OneAnswer, error) {
	asked := v.question(v.Method)
	asked.Proof, v.Proof = v.Proof, nil
	answer, err := allowed(v.Calls.AtOneAddress(ctx, v.tenant, asked))
	if err == nil {
		v.reply.nameReceipt(answer.Context.Receipt)
	}
	return answer, err
}

func (v *visit) question(method string) toolcall.OneQuestion {
	return toolcall.OneQuestion{Token: v.Token(), Method: method, Traceparent: v.Traceparent}
}

func allowed(answer *toolcall.OneAnswer, err error) (*toolcall.OneAnswer, error) {
	if err == nil && !answer.Decision {
		return nil, &refusalError{answer.Context}
	}
	return answer, err
}

func (v *visit) accept(err error) error {
	if err == nil {
		v.reply.status(http.StatusAccepted)
	}
	return err
}

// give answers with a result, in the client's generation.
func (v *visit) give(result object) error {
	if !v.IsStateless {
		delete(result, "resultType")
	} else if result["resultType"] == nil {
		result["resultType"] = encode("complete")
	}
	v.reply.finish(http.StatusOK, v.Result(result))
	return nil
}

// uncached marks a result as one that is this caller's alone, and may change at any time.
func uncached(result object) object {
	result["ttlMs"], result["cacheScope"] = encode(0), encode("private")
	return result
}

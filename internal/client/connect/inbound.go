package connect

import (
	"context"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// questions are the server's requests that the client has not answered. The client sees IDs of ours: a new session
// counts from one again, and a person's late answer must not be taken for that to another question.
type questions struct {
	mu    sync.Mutex
	count float64
	open  []question
}

type question struct {
	via      *session
	original jsonrpc.ID
	shown    jsonrpc.ID
}

// add forgets the oldest if there is no room.
func (q *questions) add(via *session, original jsonrpc.ID) jsonrpc.ID {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.count++
	shown, _ := jsonrpc.MakeID(q.count) // A number is an ID.
	q.open = append(q.open[max(0, len(q.open)-maxOpen+1):], question{via: via, original: original, shown: shown})
	return shown
}

func (q *questions) take(is func(question) bool) (found question, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.open, is)
	if i < 0 {
		return question{}, false
	}
	found = q.open[i]
	q.open = slices.Delete(q.open, i, i+1)
	return found, true
}

// passToClient takes a request or a notification of the server's.
func (r *relay) passToClient(ctx context.Context, via *session, message *jsonrpc.Request) {
	switch {
	case message.IsCall():
		message.ID = r.questions.add(via, message.ID)
	case message.Method == acknowledged && via.acknowledged:
		return
	case message.Method == cancelled && via.version < firstStateless:
		original := cancelledID(message)
		asked, ok := r.questions.take(func(q question) bool { return q.via == via && q.original == original })
		if !ok {
			return
		}
		params := objectIn(message.Params)
		params["requestId"] = encode(asked.shown.Raw())
		message.Params = encode(params)
	}
	r.write(ctx, message)
}

// respond gives the client's answer to the session that asked.
func (r *relay) respond(ctx context.Context, response *jsonrpc.Response) {
	if asked, ok := r.questions.take(func(q question) bool { return q.shown == response.ID }); ok {
		response.ID = asked.original
		r.deliver(ctx, asked.via, response)
	}
}

package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/wire"
)

const (
	recheckInterval = 5 * time.Second
	// maxUnconfirmed is how many rechecks in a row may go unanswered.
	maxUnconfirmed = 3
	// quietRechecks lie between the comments that keep proxies from closing an idle stream.
	quietRechecks = 5
)

// A listener is a stream that a client listens on. It tells of changes to the lists, and passes on what feeds hear.
type listener struct {
	*visit
	lists []*listing
	// digests are of each list, as of the shelf and the version that were seen last.
	digests map[*listing]string
	shelf   *shelf
	version string

	feeds   map[string]*feed
	running sync.WaitGroup
}

func (v *visit) listen(ctx context.Context, standing *toolcall.OneAnswer) error {
	if !v.reply.mayStream || !v.IsStateless && v.client.Session == "" {
		v.reply.status(http.StatusMethodNotAllowed)
		return nil
	}
	l := &listener{visit: v, feeds: map[string]*feed{}}
	filter := v.Params.Within("notifications")
	for _, list := range listings {
		if !v.IsStateless || filter[list.filter].Kind() == 't' {
			l.lists = append(l.lists, list)
		}
	}
	if err := l.tellChanges(ctx, standing); err != nil {
		return err
	}
	feeding, stop := context.WithCancel(ctx)
	defer l.running.Wait()
	defer stop()
	stopping, _ := ctx.Value(stoppingKey{}).(context.Context)
	defer context.AfterFunc(stopping, stop)() // No header need have said that this is a stream.
	if v.IsStateless {
		l.acknowledge(feeding, standing.Catalog, filter)
	}
	v.reply.open()
	l.sayFarewell(l.run(feeding, standing))
	return nil
}

// run returns why the stream ends.
func (l *listener) run(ctx context.Context, standing *toolcall.OneAnswer) string {
	var woken <-chan []byte
	if !l.IsStateless {
		var box *letterbox
		woken, box = l.state.await(l.tenant, l.key("wake"))
		defer box.close()
		l.followNotes(ctx, standing.Catalog)
	}
	ticker := time.NewTicker(recheckInterval)
	defer ticker.Stop()
	for unanswered, turn := 0, 1; unanswered < maxUnconfirmed; turn++ {
		select {
		case <-ctx.Done():
			return "The server is stopping. Listen again."
		case <-woken:
			l.followNotes(ctx, l.tenant.Catalog.Cached())
			continue
		case <-ticker.C:
		}
		if turn%quietRechecks == 0 {
			l.reply.comment("open")
		}
		err := l.recheck(ctx)
		if _, refused := errors.AsType[*refusalError](err); refused {
			return "The token has expired, or its access has ended."
		}
		if unanswered++; err == nil {
			unanswered = 0
		}
	}
	return "Access could not be confirmed. Listen again."
}

func (l *listener) recheck(ctx context.Context) error {
	method := wire.KeepStream
	if l.Now().Unix() >= l.Claims.Expiry {
		method = wire.KeepListening
	}
	standing, err := allowed(l.Calls.AtOneAddress(ctx, l.tenant, l.question(method)))
	if err != nil {
		return err
	}
	for name, f := range l.feeds {
		if standing.Choices.TurnsOff(name) { // A token of the server's own knows nothing of that choice.
			f.stop()
		} else if err := l.revive(ctx, f); err != nil {
			return err
		}
	}
	return l.tellChanges(ctx, standing)
}

func (l *listener) tellChanges(ctx context.Context, standing *toolcall.OneAnswer) error {
	s, err := l.shelfFor(ctx, standing.Catalog)
	if err != nil || s == l.shelf && standing.Version == l.version {
		return err
	}
	digests, told := map[*listing]string{}, map[string]bool{}
	reached := standing.Reach()
	for _, list := range l.lists {
		digests[list] = s.digest(reached, list.kind, standing.Choices.EntryList)
		if l.digests != nil && l.digests[list] != digests[list] && !told[list.changed] {
			told[list.changed] = true
			l.reply.send(message(nil, list.changed, l.stamped(object{})))
		}
	}
	l.digests, l.shelf, l.version = digests, s, standing.Version
	return nil
}

// digest changes with what a caller would be listed.
func (s *shelf) digest(reached []toolcall.Reach, kind wire.ResourceType, isEntryList bool) string {
	if isEntryList && kind == wire.OfTool {
		return ""
	}
	sum := sha256.New()
	for _, reach := range reached {
		for _, e := range s.entries[place{reach.Server.Name, kind}] {
			if reach.MayUse(kind, e.own) {
				sum.Write(e.definition)
			}
		}
		if s.lacks(&reach, kind) {
			isUnusable := func(own string) bool { return !reach.MayUse(kind, own) }
			sum.Write(encode(append(slices.DeleteFunc(contractsOf(reach.Server, kind), isUnusable), reach.Server.Name)))
		}
	}
	return string(sum.Sum(nil))
}

// stamped names the subscription, for a client that has one.
func (l *listener) stamped(holder object) object {
	if l.IsStateless {
		holder["_meta"] = encode(object{mcp.MetaKeySubscriptionID: l.ID})
	}
	return holder
}

func (l *listener) sayFarewell(why string) {
	l.reply.comment(why)
	if l.IsStateless { // 2026-07-28, "Graceful Closure"
		_ = l.give(l.stamped(object{}))
	}
}

// acknowledge starts a feed for each server that is subscribed to, and tells what they have agreed to in time.
func (l *listener) acknowledge(ctx context.Context, current *catalog.Snapshot, filter object) {
	wanted := map[*catalog.Server]*interest{}
	add := func(kind wire.ResourceType, id string) {
		if server, own := lookUp(current, kind, id); server != nil {
			wanted[server] = wanted[server].with(kind, own)
		}
	}
	for _, uri := range decode[[]string](filter["resourceSubscriptions"]) {
		add(wire.OfResource, uri)
	}
	for _, task := range decode[[]string](filter["taskIds"]) {
		add(ofTask, task)
	}
	released := make(chan struct{})
	defer close(released) // Nothing may come before the acknowledgement.
	for server, asked := range wanted {
		f := &feed{server: server, scope: rand.Text(), asked: *asked, released: released}
		l.feeds[server.Name] = f
		l.start(ctx, f)
	}
	timely, cancel := context.WithTimeout(ctx, readTime)
	defer cancel()
	var agreed interest
	for name, f := range l.feeds {
		granted := f.await(timely)
		for _, uri := range granted.URIs {
			agreed.URIs = append(agreed.URIs, uriAt(name, uri))
		}
		for _, task := range granted.Tasks {
			agreed.Tasks = append(agreed.Tasks, handleAt(name, task))
		}
	}
	honoured := copyOf(decode[object](encode(agreed)))
	for _, list := range l.lists {
		honoured[list.filter] = encode(true)
	}
	l.reply.send(message(nil, acknowledged, l.stamped(object{"notifications": encode(honoured)})))
}

// followNotes keeps a feed for each server at which a session has a session or a subscription.
func (l *listener) followNotes(ctx context.Context, current *catalog.Snapshot) {
	notes, err := l.state.notesOf(ctx, l.tenant, l.key())
	if err != nil {
		return // The next change tries again.
	}
	wanted := map[string]*feed{}
	for _, kept := range notes {
		if server := current.Server(kept.Server); server != nil {
			f := cmp.Or(wanted[kept.Server], &feed{server: server})
			if wanted[kept.Server] = f; kept.Link != nil {
				f.session = kept.Link.Session
			} else {
				f.asked.URIs = append(f.asked.URIs, kept.URI)
			}
		}
	}
	for name, f := range l.feeds {
		// In a session, the server itself keeps the subscriptions.
		next := wanted[name]
		if next != nil && next.session == f.session &&
			(f.session != "" || slices.Equal(next.asked.URIs, f.asked.URIs)) {
			delete(wanted, name)
			continue
		}
		f.stop()
		delete(l.feeds, name)
	}
	for name, f := range wanted {
		l.feeds[name] = f
		l.start(ctx, f)
	}
}

// wakeStream has the session's stream, at whichever replica, read its notes again.
func (v *visit) wakeStream(ctx context.Context) error {
	if v.client.Session == "" {
		return nil
	}
	return v.state.post(ctx, v.tenant, v.key("wake"), nil)
}

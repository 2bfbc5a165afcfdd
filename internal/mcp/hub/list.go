package hub

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/wire"
)

const (
	maxPageBytes = 8 << 20

	readTime, maxReadPages = 5 * time.Second, 100
	// What a server listed is kept for so long, and so is its failure to.
	readFor, unreadFor = time.Hour, time.Minute
)

func (v *visit) list(ctx context.Context, standing *toolcall.OneAnswer, l *listing) error {
	from, err := strconv.Atoi(cmp.Or(v.Params.Text("cursor"), "0"))
	if err != nil || from < 0 {
		return &rpcError{codeInvalidParams, "This cursor was not given here."}
	}
	result := object{l.Member: jsontext.Value(entryList)}
	if l.kind != wire.OfTool || !standing.Choices.EntryList {
		entries, err := v.entries(ctx, standing, l)
		if err != nil {
			return err
		}
		from = min(from, len(entries))
		page, taken := pageOf(entries[from:])
		if result[l.Member] = page; from+taken < len(entries) {
			result["nextCursor"] = encode(strconv.Itoa(from + taken))
		}
	}
	if v.IsStateless {
		result = uncached(result)
	}
	return v.give(result)
}

func pageOf(entries []*entry) (page jsontext.Value, taken int) {
	size := len("[]")
	for ; taken < len(entries) && size < maxPageBytes; taken++ {
		size += len(entries[taken].definition) + len(",")
	}
	page = append(make([]byte, 0, size), '[')
	for i, e := range entries[:taken] {
		if i > 0 {
			page = append(page, ',')
		}
		page = append(page, e.definition...)
	}
	return append(page, ']'), taken
}

// entries are all that the caller may use. Only a server with something that is not stored is asked.
func (v *visit) entries(ctx context.Context, standing *toolcall.OneAnswer, l *listing) (all []*entry, err error) {
	s, err := v.shelfFor(ctx, standing.Catalog)
	if err != nil {
		return nil, err
	}
	reached := standing.Reach()
	read := make([][]*entry, len(reached))
	var reading sync.WaitGroup
	for i := range reached {
		if s.lacks(&reached[i], l.kind) {
			reading.Go(func() { read[i] = v.wayTo(reached[i].Server).readOnce(ctx, l, standing.Version) })
		}
	}
	reading.Wait()
	for i, reach := range reached {
		stored := s.entries[place{reach.Server.Name, l.kind}]
		isStored := func(e *entry) bool { return find(stored, e.own) != nil }
		for _, e := range slices.Concat(stored, slices.DeleteFunc(slices.Clone(read[i]), isStored)) {
			if e.definition != nil && reach.MayUse(l.kind, e.own) {
				all = append(all, e)
			}
		}
	}
	return all, nil
}

// A liveList is what a server's enforcer listed for one caller.
type liveList struct {
	// entries may be read once done is closed. Nobody waits for that past due.
	entries      []*entry
	done         chan struct{}
	due, expires time.Time
}

func (l *liveList) weight() uint32 {
	const overhead = 200
	size := overhead
	for _, e := range l.entries {
		size += overhead + len(e.definition) + len(e.about)
	}
	return uint32(min(size, cachedListBytes))
}

// readOnce has nothing of a server that does not answer in time.
func (w *way) readOnce(ctx context.Context, l *listing, version string) []*entry {
	key := string(encode([]string{w.tenant.Name, w.caller, w.server.Name, l.Method, version}))
	list, ok := w.read.Get(key)
	if !ok || w.Now().After(list.expires) {
		list = w.beginReading(ctx, l, key)
	}
	select {
	case <-list.done:
	case <-time.After(time.Until(list.due)):
	}
	select {
	case <-list.done:
		return list.entries
	default:
		return nil
	}
}

// beginReading goes on past the list's patience, so that a server which is slow to start is there the next time.
func (w *way) beginReading(ctx context.Context, l *listing, key string) *liveList {
	list := &liveList{done: make(chan struct{}), due: time.Now().Add(readTime), expires: w.Now().Add(unreadFor)}
	w.read.Set(key, list)
	stopping, _ := ctx.Value(stoppingKey{}).(context.Context)
	w.held.Go(func() {
		defer close(list.done)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), handshakeTime)
		defer cancel()
		defer context.AfterFunc(stopping, cancel)()
		var err error
		if list.entries, err = w.readList(ctx, l); err == nil {
			w.read.Set(key, &liveList{entries: list.entries, done: list.done, expires: w.Now().Add(readFor)})
		}
	})
	return list
}

// readList goes through the server's enforcer, which pins what it sees and leaves out what is not approved.
func (w *way) readList(ctx context.Context, l *listing) (entries []*entry, _ error) {
	pages, params, size := &wire.Pages{Listing: l.Listing}, object{}, 0
	for range maxReadPages {
		got, err := w.ask(ctx, l.Method, params, nil)
		if err != nil {
			return nil, err
		}
		code := decode[int64](got.response.Within("error")["code"])
		if pages.EndsWith(code) || code == codeUnknownMethod {
			break
		}
		listed, err := pages.Take(got.response["result"])
		if size += len(got.response["result"]); err != nil || size > maxMessage {
			return nil, cmp.Or(err, errTooLong)
		}
		for _, one := range listed {
			entries = append(entries, l.entryOf(w.server.Name, one, wire.PageOf(one.Definition) != ""))
		}
		if pages.Ended {
			break
		}
		params["cursor"] = encode(pages.Cursor)
	}
	return entries, nil
}

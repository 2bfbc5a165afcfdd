package app

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/authz/authz/internal/platform/serving"
)

const flushTimeout = 5 * time.Second

// Serve answers requests until ctx ends, and then lets those under way finish.
func (a *App) Serve(ctx context.Context, listener net.Listener) error {
	server := serving.Server{Handler: a.handler, WriteTimeout: time.Minute, Log: a.log}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, j := range a.jobs() {
		background.Go(func() { a.repeat(ctx, j) })
	}
	background.Go(func() { a.webhooks.Run(ctx) })
	context.AfterFunc(ctx, a.endStreams)
	err := server.Serve(ctx, listener)
	a.endStreams()
	flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	a.hub.Wait()
	if err := a.served.Drain(flushing); err != nil {
		a.log.WarnContext(flushing, "some calls' outcomes were not recorded", "error", err)
	}
	return err
}

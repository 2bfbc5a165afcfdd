package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/authz/authz/internal/manifest"
)

const stdinPath = "-"

func readManifestFile(path string) ([]byte, error) {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readManifest(file)
}

// readManifest takes one byte too many, so that the parser can name the limit.
func readManifest(from io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(from, manifest.MaxBytes+1))
}

// readManifestOrStdin also returns what faults call the file.
func readManifestOrStdin(ctx context.Context, path string) (name string, data []byte, err error) {
	return readFileOrStdin(ctx, "the manifest", path)
}

func readFileOrStdin(ctx context.Context, what, path string) (name string, data []byte, err error) {
	if path == stdinPath {
		name = "standard input"
		data, err = readStdin(ctx)
	} else {
		name = path
		data, err = readManifestFile(path)
	}
	if err != nil {
		return "", nil, fmt.Errorf("read %s: %w", what, err)
	}
	return name, data, nil
}

// readStdin reads apart from its caller, since a read cannot be interrupted.
func readStdin(ctx context.Context) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = readManifest(os.Stdin)
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

package account

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/authz/authz/internal/platform/budget"
)

const (
	maxFileBytes = 64 << 10
	// lockTimeout is more than a holder's requests and its keyring can take.
	lockTimeout = 3 * time.Minute
	lockPoll    = 20 * time.Millisecond
)

// checkPrivate leaves Windows to the permissions that a person's profile passes down.
func checkPrivate(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("other users have access to %s. Take it away with chmod go-rwx", path)
	}
	return nil
}

// readPrivate takes a damaged file for a missing one, so that signing in again mends it.
func readPrivate(path string, into any) (found bool, err error) {
	var data []byte
	err = checkPrivate(path)
	if err == nil {
		data, err = budget.ReadFile(path, maxFileBytes)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && json.Unmarshal(data, into) == nil, err
}

// writePrivate replaces a file whole or not at all.
func writePrivate(path string, value any) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-*") // Its mode is 0600.
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	err = errors.Join(json.NewEncoder(draft).Encode(value), draft.Sync(), draft.Close())
	if err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// lock waits for other processes. The system releases the lock of one that dies.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	file := flock.New(path)
	if _, err := file.TryLockContext(ctx, lockPoll); err != nil {
		return nil, fmt.Errorf("wait for another authz connect, which holds %s: %w", path, err)
	}
	return func() { _ = file.Close() }, nil
}

// isLocked takes a shared lock, so that two who only look do not see each other.
func isLocked(path string) (bool, error) {
	file := flock.New(path)
	defer file.Close()
	free, err := file.TryRLock()
	return !free, err
}

package account

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/zalando/go-keyring"
)

const (
	keyringService = "authz connect"
	// keyringTimeout leaves a person the time to unlock it.
	keyringTimeout = 30 * time.Second
)

// Keyring holds secrets by name. For a name that it lacks, the error is keyring.ErrNotFound.
type Keyring interface {
	Get(name string) (string, error)
	Set(name, secret string) error
	Delete(name string) error
}

// SystemKeyring is nil on a machine with no session bus, where the library would start one that nobody can unlock.
func SystemKeyring() Keyring {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" || os.Getenv("DBUS_SESSION_BUS_ADDRESS") != "" {
		return systemKeyring{}
	}
	// MCP clients start their servers with few variables. The library looks here too.
	if _, err := os.Stat(fmt.Sprintf("/run/user/%d/bus", os.Getuid())); err == nil {
		return systemKeyring{}
	}
	return nil
}

type systemKeyring struct{}

func (systemKeyring) Get(name string) (string, error) {
	return inTime(func() (string, error) { return keyring.Get(keyringService, name) })
}

func (systemKeyring) Set(name, secret string) error {
	_, err := inTime(func() (string, error) { return "", keyring.Set(keyringService, name, secret) })
	return err
}

func (systemKeyring) Delete(name string) error {
	_, err := inTime(func() (string, error) { return "", keyring.Delete(keyringService, name) })
	return err
}

// inTime bounds a call that takes no context.
func inTime(call func() (string, error)) (string, error) {
	type result struct {
		secret string
		err    error
	}
	done := make(chan result, 1)
	go func() {
		secret, err := call()
		done <- result{secret, err}
	}()
	select {
	case got := <-done:
		return got.secret, got.err
	case <-time.After(keyringTimeout):
		return "", errors.New("the keyring did not answer in time")
	}
}

package account

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/zalando/go-keyring"

	"github.com/authz/authz/dpop"
)

// A store has one sign-in: that of one client at one issuer. Whoever uses or changes it holds its useLock.
type store struct {
	// base is the path of each of its files, up to the ending.
	base    string
	keyring Keyring
}

// The endings of a store's files.
const (
	recordFile   = ".json"
	progressFile = ".progress"
	useLock      = ".use.lock"
	// signInLock is held for as long as a sign-in waits for the person, and startLock while one is being started.
	signInLock = ".sign-in.lock"
	startLock  = ".start.lock"
)

// A record is always a file, so that copies which see different keyrings agree on whether there is a sign-in.
type record struct {
	// ID is new with each sign-in.
	ID        string    `json:"id"`
	Issuer    string    `json:"issuer"`
	Email     string    `json:"email,omitempty"`
	RefreshAt time.Time `json:"refresh_at"`
	// Secrets is nil if they are in the keyring.
	Secrets *secrets `json:"secrets,omitempty"`
}

type secrets struct {
	RefreshToken string `json:"refresh_token"`
	// Key is a P-256 scalar.
	Key []byte `json:"key"`
}

func newSecrets() (*secrets, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	scalar, err := private.Bytes()
	return &secrets{Key: scalar}, err
}

func (s *secrets) key() (*dpop.Key, error) {
	private, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), s.Key)
	if err != nil {
		return nil, errors.New("the stored key is damaged. Run authz connect with --sign-out")
	}
	return dpop.NewKey(private)
}

func openStore(config Config, issuer string) (*store, error) {
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	if err := checkPrivate(config.Dir); err != nil {
		return nil, err
	}
	name := sha256.Sum256(fmt.Appendf(nil, "%q %q", issuer, config.ClientID))
	return &store{base: filepath.Join(config.Dir, hex.EncodeToString(name[:16])), keyring: config.Keyring}, nil
}

// issuerFile has the issuer that a server last named, so that signing out needs neither of them to answer.
func issuerFile(config Config) string {
	name := sha256.Sum256([]byte(config.Server))
	return filepath.Join(config.Dir, hex.EncodeToString(name[:16])+".issuer")
}

// peek needs no lock, and asks no keyring.
func (s *store) peek() (*record, error) {
	stored := new(record)
	found, err := readPrivate(s.base+recordFile, stored)
	if err == nil && !found {
		err = ErrSignedOut
	}
	return stored, err
}

// load returns a record with its secrets.
func (s *store) load() (*record, error) {
	stored, err := s.peek()
	if err != nil || stored.Secrets != nil {
		return stored, err
	}
	text, err := "", errors.New("this process has none")
	if s.keyring != nil {
		text, err = s.keyring.Get(s.base)
	}
	if err != nil && !errors.Is(err, keyring.ErrNotFound) {
		return nil, fmt.Errorf("the sign-in is in the keyring, which cannot be read: %w. "+
			"Unlock it, or run authz connect with --sign-out, and then with --sign-in --no-keyring", err)
	}
	stored.Secrets = new(secrets)
	if json.Unmarshal([]byte(text), stored.Secrets) != nil { // The person has removed it there.
		return nil, errors.Join(ErrSignedOut, remove(s.base+recordFile))
	}
	return stored, nil
}

// save leaves the secrets in the file only if the keyring does not take them, or if inFile is set.
func (s *store) save(stored record, inFile bool) error {
	text, err := json.Marshal(stored.Secrets) //nolint:gosec // They are being stored.
	if err != nil {
		return err
	}
	if !inFile && s.keyring != nil && s.keyring.Set(s.base, string(text)) == nil {
		stored.Secrets = nil
	}
	if err := writePrivate(s.base+recordFile, stored); err != nil {
		return fmt.Errorf("store the sign-in: %w", err)
	}
	return nil
}

// forget removes the record even if the keyring fails.
func (s *store) forget() error {
	stored, err := s.peek()
	var left error
	if err == nil && stored.Secrets == nil && s.keyring != nil {
		left = s.keyring.Delete(s.base)
	}
	if errors.Is(left, keyring.ErrNotFound) {
		left = nil
	}
	return errors.Join(left, remove(s.base+recordFile))
}

package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// writeWhole leaves an earlier file as it was if write fails. With no path it writes to standard output.
func writeWhole(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(os.Stdout)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".authz-export-*")
	if err != nil {
		return err
	}
	if err = errors.Join(write(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// writeNew is writeWhole for a file that must not exist. It first takes the name with an empty file.
func writeNew(path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(os.Stdout)
	}
	claim, err := os.OpenFile(filepath.Clean(path), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; give a new name", path)
	} else if err != nil {
		return err
	}
	if err = claim.Close(); err == nil {
		err = writeWhole(path, write)
	}
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

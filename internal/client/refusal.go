package client

import (
	"encoding/json"
	"strings"
	"unicode"

	"github.com/authz/authz/internal/wire"
)

// No real secret is shorter, and hiding a wrong one such as "client" would garble the refusal.
const minSecretBytes = 16

// RefusalError is the issuer's no.
type RefusalError struct {
	wire.ErrorResponse
	Receipt string
}

func (e *RefusalError) Error() string {
	lines := []string{"the issuer refused"}
	for _, field := range [][2]string{
		{"error", string(e.Code)},
		{"reason", string(e.Reason)},
		{"description", e.Description},
		{"receipt", e.Receipt},
	} {
		if field[1] != "" {
			lines = append(lines, field[0]+": "+field[1])
		}
	}
	return strings.Join(lines, "\n")
}

// failureIn returns a *RefusalError if the answer is an OAuth error.
func failureIn(got answer, secrets ...string) error {
	var said wire.ErrorResponse
	if json.Unmarshal(got.body, &said) != nil || said.Code == "" {
		return got.unexpected()
	}
	return &RefusalError{
		ErrorResponse: wire.ErrorResponse{
			Code:        fitForLog(said.Code, secrets...),
			Reason:      fitForLog(said.Reason, secrets...),
			Description: fitForLog(said.Description, secrets...),
		},
		Receipt: fitForLog(got.header.Get(wire.ReceiptHeader), secrets...),
	}
}

// fitForLog hides echoed secrets, and keeps to one line: CI runners take some lines as commands.
func fitForLog[Text ~string](text Text, secrets ...string) Text {
	plain := string(text)
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			plain = strings.ReplaceAll(plain, secret, "[secret]")
		}
	}
	return Text(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, plain))
}

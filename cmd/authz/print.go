package main

import (
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"unicode"
)

// printableLines spells out what cannot be seen, so that it neither hides in a plan nor steers a terminal.
func printableLines(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		for _, r := range line {
			if unicode.IsPrint(r) {
				text.WriteRune(r)
			} else {
				text.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
			}
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func printJSONLine(value json.RawMessage) error { return json.NewEncoder(os.Stdout).Encode(value) }

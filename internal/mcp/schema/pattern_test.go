package schema

import (
	"strings"
	"testing"

	"github.com/dlclark/regexp2/v2"

	"github.com/authz/authz/internal/test/assert"
)

// patternCases have texts that match, and texts that do not, between spaces.
var patternCases = []struct{ source, matches, others string }{
	{`^\p{L}+$`, "Größe 東京 𐐀", "p{L} 1"},
	{`^[^\p{L}]+$`, "12 {}", "é a 𐐀"},
	{`^[^\P{Lu}\p{ASCII}]$`, "Ä", "A ä"},
	{`^\p{Script=Greek}\p{Greek}\p{sc=Grek}$`, "αβγ", "abc"},
	{`^\pL\PL\p{^L}\P{^L}$`, "é12a", "é1aa 112a"},
	{`^\u{1F600}\x{1F600}\U0001F600\uD83D\uDE00😀$`, "😀😀😀😀😀", "u"},
	{`^[😀-😎\uD83D\uDE80-\uD83D\uDE85].$`, "😃😃 🚁a", "😃 a😃"},
	{`^[^\u{10000}-\u{10FFFF}]+$`, "aé", "a😀"},
	{`^\p{L}\:\-\_\@\#\'\"\/\é$`, `a:-_@#'"/é`, "a"},
	{`^[\p{L}\:\_\-]+$`, "é:_-", `\ ;`},
	{`^[\w-.]+$`, "a-.", ","},
	{`^[+-\d\p{L}-z]+$`, "+-1é", ","},
	{`^[a-c-e]+$`, "b-e", "d"},
	{`^[--/][a\-z]$`, ".-", ".b"},
	{`^\\p{1}\\:$`, `\p\:`, "é:"},
	{`^{a}]x{,2}y{2}z{1,}$`, "{a}]xxyyz {a}]yyzz", "{a}]xxxyyz"},
	{`^(?P<q>['"])a(?P=q)$`, `'a' "a"`, `'a"`},
	{`^(?<q>a|b)\k<q>\1$`, "aaa", "aab"},
	{`^[(?P<]\(?P<a>$`, "PP<a> ?(P<a>", "P<a>"},
	{`^(?!\.)(?=.*@)(?:.(?<!\.\.))+$`, "a.b@c", ".a@c a..b@c"},
	{`\Aab\Z|\Acd\z`, "ab cd", "AabZ ab\n cd\n"},
	{`^a$`, "a", "a\n \na"},
	{`(?i)^é(?-i:b)$`, "Éb", "ÉB"},
	{`^[[:alpha:]_][^[:digit:]]$`, "a_ _a", "é_ a1 :]"},
	{`^\[[^]]+]$`, "[a]", "[]]"},
	{`^[^][a]$`, "]a \na", "a"},
	{`^[^\0-\37\177]+$`, "a7", "\x00 \x1f \x7f"},
	{`^\d\w\b[\b]\cJ$`, "1a\b\n", "٣a\b\n 1é\b\n"},
}

func TestAPatternIsReadAsItIsMeant(t *testing.T) {
	for _, test := range patternCases {
		compiled, err := compilePattern(test.source)
		if err != nil {
			t.Errorf("%s %v", test.source, err)
			continue
		}
		for texts, want := range map[string]bool{test.matches: true, test.others: false} {
			for text := range strings.SplitSeq(texts, " ") {
				assert.Equal(t, test.source+" on "+text, assert.Must(compiled.MatchString(text)), want)
			}
		}
	}
}

func TestAPatternThatIsUnclearIsRefused(t *testing.T) {
	for _, source := range []string{
		`\p{Nothing}`, `\p{L`, `\p`, `\u{110000}`, `\u12`, `\x4`, `a\`, `[a`, `[a-`, `[z-a]`, `(a`, `\2(a)`,
		`\h`, `\e`, `\Qa\E`, `\G`, `[\A]`, `[\8]`, `a++`, `[a-z&&[^b]]`, `[a-z-[b]]`, `[[:^alpha:]]`, `[[:other:]]`,
		`(?x)a b`, `(?-u)\p{L}`, `(?#a)`, `(?(1)a|b)`, `(?P>n)`,
	} {
		if _, err := compilePattern(source); err == nil {
			t.Errorf("%s is read", source)
		}
	}
}

// Respelling changes the meaning of no pattern that needs none.
func FuzzRespell(f *testing.F) {
	for _, test := range patternCases {
		f.Add(test.source, strings.Split(test.matches, " ")[0])
	}
	f.Fuzz(func(t *testing.T, source, text string) {
		// The library takes these too, though ECMA-262 does not.
		isForeign := func(part string) bool { return strings.Contains(source, part) }
		if len(source) > 100 || isForeign(`\Z`) || isForeign("{,") || isForeign("[:") || isForeign("[]") ||
			isForeign("[^]") {
			return
		}
		ours, err := compilePattern(source)
		theirs, theirErr := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
		if err != nil || theirErr != nil {
			return
		}
		theirs.MatchTimeout = patternTime
		got, err := ours.MatchString(text)
		want, theirErr := theirs.MatchString(text)
		if err == nil && theirErr == nil && got != want {
			t.Errorf("%q on %q: got %v", source, text, got)
		}
	})
}

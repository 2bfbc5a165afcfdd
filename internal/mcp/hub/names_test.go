package hub_test

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/authz/authz/internal/mcp/hub"
	"github.com/authz/authz/internal/test/assert"
)

func TestNamesFitEveryClientAndNeverCollide(t *testing.T) {
	assert.Equal(t, "a plain name", hub.Name("wiki", "get__page"), "wiki__get__page")
	random := rand.New(rand.NewPCG(17, 1)) //nolint:gosec // The test is seeded.
	fits := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	pieces := []string{"a", "b", "_", "__", ".", "-", strings.Repeat("x", 30)}
	word := func() string {
		text := []string{"a"}
		for range random.IntN(4) {
			text = append(text, pieces[random.IntN(len(pieces))])
		}
		return strings.Join(text, "")
	}
	meant := map[string][2]string{}
	note := func(server, tool string) string {
		name := hub.Name(server, tool)
		if earlier, taken := meant[name]; !fits.MatchString(name) || taken && earlier != [2]string{server, tool} {
			t.Fatalf("%s of %s is named %s, as is %v", tool, server, name, earlier)
		}
		meant[name] = [2]string{server, tool}
		return name
	}
	for range 20_000 {
		// A server may name a tool after what another is called here.
		server, tool, _ := strings.Cut(note(word(), word()[random.IntN(2):]+"t"), "__")
		note(server, tool)
	}
}

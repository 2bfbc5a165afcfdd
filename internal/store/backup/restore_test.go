package backup_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/app"
	"github.com/authz/authz/internal/jose/keys"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/store/backup"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/test/testdb"
	"github.com/authz/authz/internal/wire"
)

func TestABackupFromPostgreSQLHasEveryRow(t *testing.T) {
	f, first := newestFixture(t), testdb.Postgres(t)
	assert.NoError(t, f.restore(t, first, backup.KeepGrants))
	f.file = backUp(t, app.Storage{Location: first, MasterKey: f.MasterKey})
	if text := unzip(t, f.file); strings.Contains(text, f.MasterKey) || strings.Contains(text, f.FilesToken) {
		t.Error("the backup holds a secret")
	}
	want := contents(t, first)
	for _, table := range []string{"call_approvals", "console_tickets", "device_requests", "sign_ins"} {
		if len(want[table]) > 0 {
			t.Errorf("the restore brought back %s, which work once", table)
		}
	}
	delete(want, "tenants") // A restore advances their epochs.
	testdb.Each(t, func(t *testing.T, at store.Location) {
		assert.NoError(t, f.restore(t, at, backup.KeepGrants))
		holdsAll(t, contents(t, at), want)
	})
}

func TestABackupIsOneMomentOfARunningServer(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		c := app.Copier{Storage: w.Storage, Now: w.Clock.Now}
		c.Progress = func(done, _ int64) {
			if done == 1 {
				w.Admin(http.MethodPost, "/suspensions", `{"target": "client:nightly", "reason": "Meanwhile."}`).OK()
			}
		}
		var file bytes.Buffer
		written, err := c.Backup(t.Context(), &file)
		assert.NoError(t, err)
		text := unzip(t, file.Bytes())
		if strings.Contains(text, "Meanwhile") || int64(strings.Count(text, "\n[")) != written.Rows {
			t.Errorf("the backup has rows from after its start, or not the %d that it counted", written.Rows)
		}
		if !strings.Contains(unzip(t, backUp(t, w.Storage)), "Meanwhile") {
			t.Error("the next backup lacks the suspension")
		}
	})
}

func TestABadBackupRestoresNothing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, at store.Location) {
		f := newestFixture(t)
		text, size := unzip(t, f.file), len(f.file)
		body := text[:strings.LastIndex(text, `{"sha256"`)]
		edited := strings.ReplaceAll(body, "Its secret leaked.", "Nothing happened.")
		resummed := edited +
			fmt.Sprintf(`{"sha256":"%x"`, sha256.Sum256([]byte(edited))) + text[strings.LastIndex(text, `,"seal"`):]
		flipped := bytes.Clone(f.file)
		flipped[size/2] ^= 1
		for name, bad := range map[string]struct {
			file   []byte
			phrase string
		}{
			"empty":          {nil, "not a file that authz admin backup wrote"},
			"another gzip":   {zip(t, "-- PostgreSQL database dump\n"), "not a file that"},
			"cut in half":    {f.file[:size/2], "cut short"},
			"cut by a byte":  {f.file[:size-1], "cut short"},
			"no trailer":     {zip(t, body), "cut short"},
			"a flipped bit":  {flipped, "damaged"},
			"more after it":  {zip(t, text+"[1]\n"), "checksum"},
			"edited":         {zip(t, edited+text[len(body):]), "checksum"},
			"edited well":    {zip(t, resummed), "has been altered"},
			"a newer format": {zip(t, strings.Replace(text, `"version":1`, `"version":2`, 1)), "format version 2"},
			"a newer schema": {
				zip(t, regexp.MustCompile(`"schema":\d+`).ReplaceAllString(text, `"schema":9999`)),
				"schema version 9999",
			},
		} {
			t.Log(name)
			assert.ErrorContains(t, fixture{bad.file, f.heldValues}.restore(t, at, backup.EndGrants), bad.phrase)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		interrupted := copier(at, f.MasterKey, f.Now)
		interrupted.Progress = func(done, total int64) {
			if done == total/2 {
				cancel()
			}
		}
		_, err := interrupted.Restore(ctx, bytes.NewReader(f.file), backup.EndGrants)
		assert.ErrorContains(t, err, "canceled")
		isEmpty(t, at)

		assert.NoError(t, f.restore(t, at, backup.EndGrants))
		before := contents(t, at)
		assert.ErrorContains(t, f.restore(t, at, backup.EndGrants), "not empty")
		holdsAll(t, before, contents(t, at))
	})
}

func TestTheMasterKeyIsTriedBeforeAnythingIsWritten(t *testing.T) {
	f, at := newestFixture(t), testdb.SQLite(t)
	for key, phrase := range map[string]string{
		keys.GenerateMaster(): "not the one that this backup",
		"":                    "there is no master key",
	} {
		f.MasterKey = key
		assert.ErrorContains(t, f.restore(t, at, backup.EndGrants), phrase)
	}
	if files, err := os.ReadDir(at.Dir); err != nil || len(files) > 0 {
		t.Errorf("the directory has %v: %v", files, err)
	}
}

func TestABackupFromTheMiddleOfARotationNeedsOnlyTheKeyInForce(t *testing.T) {
	f, at := newestFixture(t), testdb.SQLite(t)
	assert.NoError(t, f.restore(t, at, backup.KeepGrants))
	replaced := keys.GenerateMaster()
	f.file = backUp(t, app.Storage{Location: at, MasterKey: replaced, NextMasterKey: f.MasterKey})
	assert.NoError(t, f.restore(t, testdb.SQLite(t), backup.KeepGrants))

	f.MasterKey, at = replaced, testdb.SQLite(t)
	assert.ErrorContains(t, f.restore(t, at, backup.KeepGrants), "not the one that this backup")
	isEmpty(t, at)
}

// lostTime is a backup, and what was ended or spent after it.
type lostTime struct {
	fixture
	refresh, person, client, idJAG string
	// later are tokens of epochs that the backup has not reached.
	later []string
}

func endGrants(w *testbed.World) {
	for _, target := range []string{"user:ana@example.com", "client:nightly"} {
		w.Admin(http.MethodPost, "/grants/end", fmt.Sprintf(`{"target": %q, "reason": "Stolen."}`, target)).OK()
	}
}

func loseTime(t *testing.T, w *testbed.World) (l lostTime) {
	t.Helper()
	tokens := w.WithSignIn().Browser(ana).Authorize("ide").Confirmed().Redeem().Granted()
	l.refresh = tokens.RefreshToken
	l.person = tokens.AccessToken
	l.client = w.ClientCredentials("nightly").Granted().AccessToken
	l.file = backUp(t, w.Storage)
	for range 3 {
		endGrants(w)
	}
	w.Clock.Advance(time.Second)
	l.idJAG = w.IDJAG(ana)
	l.later = []string{w.Redeem(l.idJAG).Granted().AccessToken, w.ClientCredentials("nightly").Granted().AccessToken}
	w.Clock.Advance(time.Second)
	l.heldValues = heldValues{MasterKey: w.Storage.MasterKey, Issuer: w.Issuer, Now: w.Clock.Now()}
	return l
}

func (l lostTime) serve(w *testbed.World, at store.Location) *testbed.World {
	restored := *w
	restored.Storage.Location = at
	return restored.Replica()
}

func (l lostTime) allEnded(w *testbed.World) {
	for _, token := range append([]string{l.person, l.client}, l.later...) {
		w.Introspect(token).Inactive()
	}
	w.Refresh("ide", l.refresh).Refused(wire.InvalidGrant, "")
	w.Redeem(l.idJAG).Refused(wire.InvalidGrant, "", "before the database was restored")
	w.Admin(http.MethodGet, "/receipts?action=database.restore", "").Is(http.StatusOK, "All earlier access was ended.")

	w.Introspect(w.ClientCredentials("nightly").Granted().AccessToken).Active()
	w.Introspect(w.AccessTokenFor(ana)).Active()
	w.Refresh("ide", w.Browser(ana).Authorize("ide").Confirmed().Redeem().Granted().RefreshToken).Granted()
}

func TestARestoreBringsNoAccessBackUnlessAsked(t *testing.T) {
	w := testbed.New(t)
	lost := loseTime(t, w)
	testdb.Each(t, func(t *testing.T, at store.Location) {
		assert.NoError(t, lost.restore(t, at, backup.EndGrants))
		lost.allEnded(lost.serve(w.For(t), at))
	})

	keep := func() *testbed.World {
		at := testdb.SQLite(t)
		assert.NoError(t, lost.restore(t, at, backup.KeepGrants))
		kept := lost.serve(w, at)
		for _, token := range append([]string{lost.person, lost.client}, lost.later...) {
			kept.Introspect(token).Active()
		}
		return kept
	}
	kept := keep()
	endGrants(kept)
	for _, token := range lost.later {
		kept.Introspect(token).Inactive()
	}

	kept = keep()
	assert.NoError(t, app.Copier{Storage: kept.Storage, Now: w.Clock.Now}.AfterRestore(t.Context(), backup.EndGrants))
	lost.allEnded(kept)
}

func TestALaterReleaseRestoresTodaysBackup(t *testing.T) {
	testdb.Each(t, func(t *testing.T, today store.Location) {
		f := newestFixture(t)
		// The table's name sorts before that of its parent.
		at := testdb.NextRelease(
			t,
			today,
			`CREATE TABLE a_new_table (tenant TEXT NOT NULL REFERENCES tenants (name), note TEXT, data BYTEA);
			INSERT INTO a_new_table (tenant, data)
			SELECT DISTINCT name, substr(sealed, 1, 0) FROM tenants, upstream_clients WHERE name = 'acme';`,
		)
		assert.NoError(t, f.restore(t, at, backup.EndGrants))
		rows := contents(t, at)
		if len(rows["a_new_table"]) != 1 || len(rows["grants"]) != 0 {
			t.Fatalf("the migration made %v, and these grants are left: %v", rows["a_new_table"], rows["grants"])
		}

		f.file = backUp(t, app.Storage{Location: at, MasterKey: f.MasterKey})
		again := testdb.Postgres(t)
		assert.ErrorContains(t, f.restore(t, again, backup.EndGrants), "run a newer authz")
		again.Migrations = at.Migrations
		assert.NoError(t, f.restore(t, again, backup.EndGrants))
		f.file = backUp(t, app.Storage{Location: again, MasterKey: f.MasterKey})
		if !strings.Contains(unzip(t, f.file), `["acme",null,[""]]`) {
			t.Error("the new table's row did not keep its NULL and its empty bytes")
		}
	})
}

func TestARestoreThatCannotMigrateOnIsNeverServed(t *testing.T) {
	testdb.Each(t, func(t *testing.T, at store.Location) {
		f := newestFixture(t)
		assert.ErrorContains(
			t,
			f.restore(t, testdb.NextRelease(t, at, "DROP TABLE absent;"), backup.EndGrants),
			"migrate the database",
		)
		_, err := app.Operator{Storage: app.Storage{Location: at, MasterKey: f.MasterKey}}.Tenants(t.Context())
		assert.ErrorContains(t, err, "did not finish")
	})
}

func TestABackupMigratesNothing(t *testing.T) {
	f, at := newestFixture(t), testdb.SQLite(t)
	assert.NoError(t, f.restore(t, at, backup.KeepGrants))
	backUp(t, app.Storage{Location: testdb.NextRelease(t, at, "DROP TABLE marks;"), MasterKey: f.MasterKey})
	if len(contents(t, at)["marks"]) == 0 {
		t.Error("the database was migrated")
	}
}

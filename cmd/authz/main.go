// Command authz is an enterprise authorization server for MCP.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // Conditions name time zones, and neither Windows nor a bare container has them.

	"github.com/alecthomas/kong"
)

const description = `An enterprise authorization server for MCP.

Approve an MCP server once. Agents then get short-lived tokens for it, and the server
exchanges them for its own upstream credentials.

To see it work, run: authz demo`

type commands struct {
	Demo        demoCommand        `cmd:"" help:"Watch the whole job, with sample parts on this machine."`
	Serve       serveCommand       `cmd:"" help:"Run the server."`
	Gateway     gatewayCommand     `cmd:"" help:"Guard MCP servers that have no authorization code of their own."`
	Runner      runnerCommand      `cmd:"" help:"Run stdio MCP servers behind authz, with a process for each caller."`
	Reaper      reaperCommand      `cmd:"" name:"runner-reaper" hidden:""`
	Connect     connectCommand     `cmd:"" help:"Stand for a remote MCP server on stdio, with sign-in and DPoP."`
	Token       tokenCommand       `cmd:"" help:"Print an access token, for a script."`
	Proof       proofCommand       `cmd:"" help:"Print the DPoP proof that one request with a key-bound token needs."`
	Delegations delegationsCommand `cmd:"" help:"List what people have let this workload do for them."`
	Suspend     suspendCommand     `cmd:"" help:"Stop a person, a client, a workload or a server at once."`
	Doctor      doctorCommand      `cmd:"" help:"Check MCP servers, from discovery to backend, and say what to fix."`
	Apply       applyCommand       `cmd:"" help:"Apply a manifest to a running server, whole or not at all."`
	Export      exportCommand      `cmd:"" help:"Print a running server's catalog as a manifest."`
	Inspect     inspectCommand     `cmd:"" help:"Print a live MCP server's tools as contracts, or check them."`
	Validate    validateCommand    `cmd:"" help:"Check manifests and a gateway's routes, without a server."`
	Test        testCommand        `cmd:"" help:"Check expected decisions against manifests, without a server."`
	SaveTest    saveTestCommand    `cmd:"" help:"Print a receipt as a test for authz test."`
	Explain     explainCommand     `cmd:"" help:"Show, rule by rule, what a request for a token would get."`
	Audit       auditCommands      `cmd:"" help:"Export the log of receipts, and verify it."`
	Schema      schemaCommand      `cmd:"" help:"Print the manifest's JSON Schema, for an editor."`
	Version     versionCommand     `cmd:"" help:"Print the version."`
	Admin       struct {
		Link         linkCommand         `cmd:"" help:"Print a one-time link that signs in to the console."`
		Tenant       tenantCommands      `cmd:"" help:"Create and list tenants."`
		Key          keyCommands         `cmd:"" help:"List, rotate and retire signing keys."`
		MasterKey    masterKeyCommands   `cmd:"" help:"Rotate the master key."`
		Backup       backupCommand       `cmd:"" help:"Write the whole database to a file. The server may be running."`
		Restore      restoreCommand      `cmd:"" help:"Load a backup into an empty database of either kind."`
		AfterRestore afterRestoreCommand `cmd:"" help:"End the access that a restore by other tools has brought back."`
		Move         moveCommand         `cmd:"" help:"${move}"`
	} `cmd:"" help:"Administer a server whose database and master key you hold."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)

	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	command := kong.Parse(new(commands), kong.Name("authz"), kong.Description(description), longHelp,
		kong.DefaultEnvars("AUTHZ"), kong.BindTo(ctx, (*context.Context)(nil)))
	command.FatalIfErrorf(command.Run())
}

// BeforeResolve refuses, for every command, a repeated flag that holds one value. kong would keep the last alone.
func (*commands) BeforeResolve(parsed *kong.Context) error {
	seen := map[*kong.Flag]bool{}
	for _, step := range parsed.Path {
		flag := step.Flag
		if flag == nil || flag.IsCumulative() {
			continue
		}
		if seen[flag] {
			return fmt.Errorf("--%s is given twice, but takes one value", flag.Name)
		}
		seen[flag] = true
	}
	return nil
}

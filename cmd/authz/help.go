package main

import (
	"github.com/alecthomas/kong"

	"github.com/authz/authz/internal/wire"
)

// longHelp has the help that does not fit on its field's line, since a struct tag cannot be broken.
// A tag names an entry as ${name}.
var longHelp = kong.Vars{
	"base_manifest":      "A manifest, such as an export, with the objects that the server has already. Repeatable.",
	"connect_client":     wire.ConnectClientID,
	"connect_client_id":  "The public client to sign in as (default: " + wire.ConnectClientID + ").",
	"connections":        "The most connections to PostgreSQL, at least 2",
	"data_dir":           "Where SQLite and a generated master key are kept",
	"database":           "A PostgreSQL URL, to use in place of SQLite. Give one with a password in the variable.",
	"demo_listen":        "Where to listen, on loopback (default: a free port).",
	"doctor_network":     "A private network that the URLs which it names may lead to. Repeatable.",
	"doctor_server":      "The URL that clients are given, or a name in the catalog (default: every approved server).",
	"dpop_key":           "Bind tokens to the key in this PKCS #8 PEM file, which is created if missing.",
	"drain_delay":        "On SIGTERM, fail /readyz and keep answering for this long, such as 5s.",
	"earlier_checkpoint": "An earlier checkpoint or export. The log must still hold all that it covered.",
	"export_after":       "Begin after this receipt of the log, such as the last of an earlier export.",
	"export_output":      "Write this file, whole or not at all, in place of standard output.",
	"gateway_origin":     "A web page's origin that may call, beside the resource's own. Repeatable.",
	"gateway_scope":      "A scope that every request needs. Repeatable.",
	"gateway_token_file": "In place of a client: a file with the JWT that this workload's platform gave it.",
	"http_backend":       "Let the backend be http off loopback, on a network that you trust.",
	"inspect_ignore":     "A tool, a prompt or a resource to leave as it is, and not to compare. Repeatable.",
	"manifest_paths":     "A file or a directory of the manifest; - is standard input. Repeatable.",
	"move":               "Move a stopped server from SQLite to an empty PostgreSQL database.",
	"rotate_keys":        "Publish new signing keys now. They sign within two hours, and no token is lost.",
	"rotate_master_key":  "Encrypt every stored key under a new master key, while the server runs.",
	"runner_data_dir":    "Where callers' folders are kept. It must not be that of authz serve.",
	"runner_idle":        "End a process that has had no request for this long",
	"runner_processes":   "The most processes at once, over all servers and callers",
	"runner_user_ids":    "The user IDs that callers' processes get, as FIRST-LAST, or none",
	"scopes":             "A scope to ask for, or several with spaces between. Repeatable.",
	"serve_dir":          "A directory in which the catalog may name files. Repeatable.",
	"serve_issuer":       "The public URL; https unless on loopback (default: http://<listen>, or https with TLS).",
	"serve_manifest":     "A file or a directory of the manifest to apply at start. Repeatable.",
	"serve_network":      "A private network that configured URLs may lead to. Repeatable.",
	"subject":            "As in a rule's who, such as user:ana@example.com or workload:deploy.",
	"tls_cert_file":      "Serve TLS with this PEM certificate chain. A renewed one is picked up.",
	"token_file":         "A file with the JWT that this workload's platform gave it; - is standard input.",
	"token_resource": "The server that the token is for " +
		"(default: the delegation's, or the caller's default_server).",
	"validate_files": "The files and directories of one tenant's manifest, or a gateway's routes; - is standard input.",
	"trusted_proxy":  "A proxy whose X-Forwarded-For says who sent a request. Repeatable.",
}

// The official TypeScript client, with `authz connect` as its server on stdio.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { hear, report } from "./test-channel.js";

/** @type {{command: string, args: string[], env: Record<string, string>, mode: "auto" | "legacy"}} */
const { command, args, env, mode } = await hear();

const client = new Client({ name: "typescript-agent", version: "1" }, { versionNegotiation: { mode } });
const faults = [];
client.onerror = (error) => faults.push(error.message); // Such as a line on stdout that is no message.
await client.connect(new StdioClientTransport({ command, args, env, stderr: "ignore" }));

const call = async (name, args, options) => (await client.callTool({ name, arguments: args }, options)).content[0].text;

async function progressOfAnEndlessCall() {
  const giveUp = new AbortController();
  let seen;
  const onprogress = ({ message }) => {
    seen = message;
    giveUp.abort();
  };
  await call("wait", {}, { onprogress, signal: giveUp.signal }).catch((error) => {
    if (!giveUp.signal.aborted) throw error;
  });
  return seen;
}

report({
  version: client.getNegotiatedProtocolVersion(),
  tools: (await client.listTools()).tools.map(({ name }) => name).join(" "),
  echo: await call("echo", { region: "Zürich" }),
  progress: await progressOfAnEndlessCall(),
  faults: faults.join("\n"),
});
await hear();
await client.close();

// Makes mockttp answer /rows with answer.json. Arguments: the folder of node_modules, and a port.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Server } from "node:net";

const [tools, port] = process.argv.slice(2);
const mockttp = createRequire(`${tools}/`)("mockttp");

// It has no option for the address, and would listen on all.
const listen = Server.prototype.listen;
Server.prototype.listen = /** @type {typeof listen} */ (
  /** @this {Server} @param {number} at */
  function (at) {
    return listen.call(this, { port: at, host: "127.0.0.1" });
  }
);

const answer = readFileSync("answer.json");
const server = mockttp.getLocal({ https: await mockttp.generateCACertificate() });
// Without these it closes each connection.
const headers = { "content-length": String(answer.length), connection: "keep-alive" };
await server.forGet("/rows").always().thenReply(200, answer, headers);
await server.start(Number(port));

// Loaded ahead of a server that would listen on every address. It keeps that server to a free
// port on loopback, and prints the address.
import { Server } from "node:net";

const listen = Server.prototype.listen;

/** @this {Server} */
Server.prototype.listen = function () {
  return listen.call(this, { host: "127.0.0.1", port: 0 }, () => {
    const { port } = /** @type {import("node:net").AddressInfo} */ (this.address());
    console.log(`http://127.0.0.1:${port}`);
  });
};

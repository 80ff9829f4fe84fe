// Whether the server can be reached, and whether it knows this device.

import { shared } from "./signal";

export type Connection = "connecting" | "online" | "away" | "signed-out";

export const {
  get: connection,
  set: setConnection,
  listen: onConnection,
  useValue: useConnection,
} = shared<Connection>("connecting");

/** Between a local server and the relay. */
export const LINK_PROTOCOL = 2;

/** Between `bus` or the typed client, and a local server. */
export const SOCKET_PROTOCOL = 2;

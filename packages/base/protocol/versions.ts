/** Between a local server and the relay. */
export const LINK_PROTOCOL = 2;

/** Between the `bus` executable and a local server. */
export const SOCKET_PROTOCOL = 1;

import { expect, test } from "vitest";
import { proxyFor } from "./proxy.ts";

const via = (url: string, env) => proxyFor(new URL(url), env)?.url.href;

test.each([
  ["wss://r.test", { HTTPS_PROXY: "http://a:1" }, "http://a:1/"],
  ["wss://r.test", { HTTPS_PROXY: "http://a:1", https_proxy: "http://b:1" }, "http://b:1/"],
  ["wss://r.test", { HTTPS_PROXY: "http://a:1", https_proxy: "" }, "http://a:1/"],
  ["wss://r.test", { HTTPS_PROXY: "http://a:1", wss_proxy: "http://b:1" }, "http://b:1/"],
  ["wss://r.test", { http_proxy: "http://a:1" }, undefined],
  ["ws://r.test", { HTTP_PROXY: "http://a:1" }, undefined],
  ["ws://r.test", { http_proxy: "a:3128", ALL_PROXY: "b:1" }, "http://a:3128/"],
  ["https://r.test", { ALL_PROXY: "socks5h://a" }, "socks5://a:1080"],
  ["https://r.test", { https_proxy: "a" }, "http://a:1080/"],
  ["https://r.test", { https_proxy: "HTTP://a:80/\r" }, "http://a/"],
  ["https://r.test", { https_proxy: "https://a" }, "https://a/"],
  ["https://r.test", { https_proxy: "me:12@[::1]" }, "http://me:12@[::1]:1080/"],
  ["wss://localhost:7420", { https_proxy: "socks4://a" }, undefined],
])("%s with %j goes through %s", (url, env, expected) => {
  expect(via(url, env)).toBe(expected);
});

test.each([
  ["r.corp.test", "*", true],
  ["r.corp.test", "other.test, CORP.test", true],
  ["r.corp.test.", ".corp.test", true],
  ["corp.test", ".corp.test", true],
  ["mycorp.test", "corp.test", false],
  ["r.corp.test", "*.corp.test", false],
  ["r.corp.test.", "", false],
  ["192.0.2.7", "192.0.2.0/24", true],
  ["192.0.2.7", "192.0.2.7", true],
  ["192.0.2.7", "192.0.3.0/24,2.7,192.0.2.0/99,::/0", false],
  ["[2001:db8::7]", "2001:db8::/32", true],
])("%s with NO_PROXY=%s is exempt: %s", (host, NO_PROXY, exempt) => {
  expect(via(`wss://${host}:7420`, { https_proxy: "a", NO_PROXY }) === undefined).toBe(exempt);
});

test.each([
  "socks4://me:secret@a:1",
  "http://me:secret@a:port",
  "http://me:secret%@a:1",
  "http://secret:12/34@a:1",
  "secret#1@a:1",
  "http://",
])("%s is refused by its variable's name, and its password is not repeated", (ALL_PROXY) => {
  expect(() => via("wss://r.test", { ALL_PROXY })).toThrow(/^(?!.*secret).*proxy in ALL_PROXY/);
});

// Draws the rates of `npm run bench -- --json`, from stdin, as an SVG on stdout.
import { json } from "node:stream/consumers";
import type { Result } from "./frame/compare.ts";

const LABEL_WIDTH = 560;
const BAR_WIDTH = 330;
const ROW_HEIGHT = 24;
const TOP = 52;

const rows = ((await json(process.stdin)) as Result[]).filter(
  ({ better, baselineName }) => better === "higher" && /^(etcd|BullMQ)/.test(baselineName),
);
const most = Math.ceil(Math.max(...rows.flatMap(({ ratio, target }) => [ratio, target])));
const x = (ratio: number) => Math.round(LABEL_WIDTH + (BAR_WIDTH * ratio) / most);
const asText = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const [width, height] = [LABEL_WIDTH + BAR_WIDTH + 16, TOP + rows.length * ROW_HEIGHT + 10];

const bars = rows.map(({ name, ratio, target, met }, index) => {
  const y = TOP + index * ROW_HEIGHT;
  return [
    `<text x="${LABEL_WIDTH - 56}" y="${y + 12}" text-anchor="end">${asText(name)}</text>`,
    `<rect x="${LABEL_WIDTH}" y="${y}" width="${x(ratio) - LABEL_WIDTH}" height="16" fill="${met ? "#4353c9" : "#d9822b"}"/>`,
    `<path d="M${x(target)} ${y - 2}v20" stroke="#1b1f27" stroke-width="2"/>`,
    `<text x="${LABEL_WIDTH - 8}" y="${y + 12}" text-anchor="end" font-weight="bold">${ratio.toFixed(2)}x</text>`,
  ].join("");
});

console.log(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="12" fill="#1b1f27">
<title>Throughput against the best peer</title>
<rect width="${width}" height="${height}" fill="#fff"/>
<text x="12" y="22" font-size="15" font-weight="bold">Throughput, as a multiple of the best peer's</text>
<text x="12" y="39">A black mark is the target, and an orange bar misses it. The dotted line is the peer.</text>
${bars.join("\n")}
<path d="M${x(1)} ${TOP - 6}V${height - 8}" stroke="#8a90a0" stroke-dasharray="3 3"/>
</svg>`);

import { GAP_MS } from './pacers.mjs';

const [WIDTH, PANEL, LEFT, TOP, RIGHT] = [760, 64, 150, 34, 20];
const MAX_MS = 120;
const x = (ms) => LEFT + (ms / MAX_MS) * (WIDTH - LEFT - RIGHT);

function panel([label, gaps], index) {
  const bins = new Array(MAX_MS).fill(0);
  for (const gap of gaps) bins[Math.min(Math.round(gap), MAX_MS - 1)]++;
  const base = TOP + (index + 1) * PANEL - 8;
  const bars = bins.flatMap((count, ms) => {
    if (count === 0) return [];
    // A square-root scale, so that a few short gaps still show.
    const height = Math.max(1, Math.sqrt(count / gaps.length) * (PANEL - 14));
    const colour = label.includes('rowgate') ? '#1f6feb' : '#8a8f98';
    const place = `x="${x(ms - 0.4).toFixed(1)}" y="${(base - height).toFixed(1)}"`;
    return `<rect ${place} width="4" height="${height.toFixed(1)}" fill="${colour}"/>`;
  });
  return [
    `<text x="12" y="${base - 18}">${label}</text>`,
    `<path d="M${LEFT} ${base}H${WIDTH - RIGHT}" stroke="#ccc"/>`,
    ...bars,
  ];
}

/** An SVG of the gaps between calls: one histogram for each `[label, gaps]`. */
export function plotGaps(series) {
  const bottom = TOP + series.length * PANEL;
  const ticks = [0, 20, 40, 60, 80, 100, 120].map(
    (ms) => `<text x="${x(ms)}" y="${bottom + 10}" text-anchor="middle">${ms}${ms === MAX_MS ? '+' : ''}</text>`,
  );
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 24}" font-family="sans-serif" font-size="13">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    `<text x="12" y="20" font-weight="bold">Gaps between calls in ms; ${GAP_MS} is allowed (height: square root of the share)</text>`,
    `<path d="M${x(GAP_MS)} ${TOP}V${bottom - 4}" stroke="#d1242f" stroke-dasharray="3 3"/>`,
    ...series.flatMap(panel),
    ...ticks,
    '</svg>\n',
  ].join('\n');
}
